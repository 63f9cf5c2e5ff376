import { Gauge } from "prom-client";
import { type StreamName, streamNames } from "../../schemas/envelope.ts";
import { hasCode } from "../../schemas/errors.ts";
import { checkedCheckpoint, headOf, lookUp } from "../../streams/index.ts";
import { liveSchema } from "../runtime/database.ts";
import type { Runtime } from "../runtime/service.ts";

/** Measured at each scrape. A series that cannot be measured is left out, not left stale. */
export function projectionMetrics({ log, metrics, database }: Runtime): void {
  const { pool } = database();
  const perStream = (
    name: string,
    help: string,
    measure: (stream: StreamName) => Promise<number>,
  ) =>
    new Gauge({
      name,
      help,
      labelNames: ["stream"],
      registers: [metrics],
      async collect() {
        const measured = await Promise.allSettled(streamNames.map(measure));
        this.reset();
        for (const [index, result] of measured.entries()) {
          if (result.status === "fulfilled") this.set({ stream: streamNames[index] }, result.value);
        }
      },
    });
  const source = (stream: StreamName) => ({ log, pool, schema: liveSchema, stream });
  perStream(
    "fleetlog_projection_lag_commits",
    "Commits that are not in Postgres yet.",
    async (stream) => {
      const { sequence } = await checkedCheckpoint(source(stream));
      return (await headOf(log, stream)).last - sequence;
    },
  );
  perStream("fleetlog_projection_diverged", "1 while Postgres does not match the log.", (stream) =>
    checkedCheckpoint(source(stream)).then(
      () => 0,
      (error) => (hasCode(error, "PROJECTION_DIVERGED") ? 1 : Promise.reject(error)),
    ),
  );
  perStream("fleetlog_parked_events", "Events that could not be projected.", async (stream) => {
    const query =
      "SELECT count(*)::int FROM public.parked_events WHERE stream = $1 AND NOT skipped";
    return (await lookUp<{ count: number }>(pool, query, [stream]))?.count ?? 0;
  });
}
