import pLimit from "p-limit";
import { Envelope } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { ReplayQuery, SqlLogin, SqlRequest, SqlResult } from "../../schemas/forensics.ts";
import { databaseUnavailable, readerUrl } from "../runtime/database.ts";
import type { Runtime, Service } from "../runtime/service.ts";
import { endOfResponse, sendLines } from "../runtime/streaming.ts";
import { catchUp } from "./caught-up.ts";
import { runQuery } from "./query.ts";
import { replay, sourcesOf } from "./replay.ts";

const config = { access: "forensics" } as const;

/** Runs some at once, lets some wait, and refuses the rest. */
function bounded(what: string, running: number, waiting: number) {
  const limit = pLimit(running);
  return <T>(work: () => Promise<T>): Promise<T> => {
    if (limit.activeCount + limit.pendingCount < running + waiting) return limit(work);
    throw new FleetlogError("OVERLOADED", `too many ${what} at once; try again shortly`);
  };
}

export function start(runtime: Runtime): Service {
  sqlRoutes(runtime);
  replayRoutes(runtime);
  return {};
}

function sqlRoutes({ http, log, draining, database: open }: Runtime): void {
  const database = open();
  const admit = bounded("queries", 8, 56);
  const rethrow = (error: unknown) => Promise.reject(databaseUnavailable(error));
  http.post(
    "/v1/sql",
    {
      config,
      schema: {
        summary: "Run one read-only statement on the views",
        body: SqlRequest,
        response: { 200: SqlResult },
      },
    },
    ({ body }, reply) =>
      admit(async () => {
        const current = body.wait && (await catchUp(log, database.pool));
        const url = await readerUrl(database);
        return { ...(await runQuery(url, body, endOfResponse(reply.raw, draining))), current };
      }).catch(rethrow),
  );
  http.get(
    "/v1/sql/login",
    {
      config,
      schema: { summary: "The read-only login, for psql and Grafana", response: { 200: SqlLogin } },
    },
    async () => ({ url: await readerUrl(database).catch(rethrow) }),
  );
}

function replayRoutes({ http, log, draining }: Runtime): void {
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
