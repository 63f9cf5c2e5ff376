import type { FastifyReply, FastifyRequest } from "fastify";
import { Envelope } from "../../schemas/envelope.ts";
import { ExportQuery } from "../../schemas/exports.ts";
import { ReplayQuery } from "../../schemas/forensics.ts";
import type { Runtime } from "../runtime/service.ts";
import { endOfResponse, sendLines } from "../runtime/streaming.ts";
import { bounded } from "./bounded.ts";
import { planExport } from "./export.ts";
import { replay, sourcesOf } from "./replay.ts";
import type { Inquiries } from "./timeline/inquiries.ts";

const config = { access: "forensics" } as const;
const heartbeatMs = 10_000;

/** A key that is revoked gets nothing more. */
async function* guarded<T>({ caller }: FastifyRequest, reply: FastifyReply, all: AsyncIterable<T>) {
  for await (const item of all) {
    if (!caller.isValid()) return void reply.raw.destroy();
    yield item;
  }
}

export function replayRoutes({ http, log, draining }: Runtime): void {
  const admitReplay = bounded("replays", 16, 0);
  const admitSlow = bounded("replays that follow or have a speed", 32, 0);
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
    (request, reply) => {
      const { query, caller } = request;
      return (query.follow || query.speed ? admitSlow : admitReplay)(async () => {
        const sources = await sourcesOf(log, query);
        const ended = endOfResponse(reply.raw, draining);
        // Through a silence, spaces keep proxies from hanging up. JSON allows them before a value.
        const beat = () => (caller.isValid() ? reply.raw.write(" ") : reply.raw.destroy());
        using _heartbeat = setInterval(beat, heartbeatMs);
        await sendLines(reply, ended, guarded(request, reply, replay(log, sources, query, ended)));
      });
    },
  );
}

export function exportRoutes({ http, log, draining }: Runtime, inquiries: Inquiries): void {
  const admit = bounded("exports", 4, 0);
  http.get(
    "/v1/export",
    {
      config,
      schema: {
        summary: "The log, an incident or a range of time, as a file",
        description: "It is whole only if its last line is the checksum of all before.",
        querystring: ExportQuery,
      },
    },
    (request, reply) =>
      admit(async () => {
        const ended = endOfResponse(reply.raw, draining);
        const { query, caller } = request;
        const chunks = await planExport(log, inquiries, query, caller.identity, ended);
        await sendLines(reply, ended, guarded(request, reply, chunks));
      }),
  );
}
