import { Envelope } from "../../schemas/envelope.ts";
import { ReplayQuery } from "../../schemas/forensics.ts";
import type { Runtime } from "../runtime/service.ts";
import { endOfResponse, sendLines } from "../runtime/streaming.ts";
import { bounded } from "./bounded.ts";
import { replay, sourcesOf } from "./replay.ts";

const config = { access: "forensics" } as const;

export function replayRoutes({ http, log, draining }: Runtime): void {
  const admit = bounded("replays", 16, 0);
  http.get(
    "/v1/replay",
    {
      config,
      schema: {
        summary: "Events from the log, one a line. Postgres plays no part.",
        querystring: ReplayQuery,
        response: { 200: { content: { "application/x-ndjson": { schema: Envelope } } } },
      },
    },
    ({ query }, reply) =>
      admit(async () => {
        const sources = await sourcesOf(log, query);
        const ended = endOfResponse(reply.raw, draining);
        await sendLines(reply, ended, replay(log, sources, query, ended));
      }),
  );
}
