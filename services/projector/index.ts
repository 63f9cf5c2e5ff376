import { setTimeout as sleep } from "node:timers/promises";
import { type StreamName, streamNames } from "../../schemas/envelope.ts";
import { CheckpointMoved, keepTrying, project } from "../../streams/index.ts";
import { liveSchema } from "../runtime/database.ts";
import type { Runtime, Service } from "../runtime/service.ts";
import { projectionMetrics } from "./metrics.ts";
import { migrate } from "./migrate.ts";
import { rebuildRoutes } from "./routes.ts";

/** How long a replica that lost the checkpoint leaves the work to the one that won it. */
const standAsideMs = 250;

export function start(runtime: Runtime): Service {
  const { log, logger, projectors } = runtime;
  const { pool } = runtime.database();
  const stopping = new AbortController();

  const follow = async (stream: StreamName, signal: AbortSignal) => {
    while (!signal.aborted) {
      await project({ log, pool, schema: liveSchema, stream, projectors }, { signal }).catch(
        (error) => {
          if (!(error instanceof CheckpointMoved)) throw error;
          return sleep(standAsideMs);
        },
      );
    }
  };

  // Any failure starts all over, migrations included: the database may come back empty.
  const followAll = async () => {
    await migrate(pool);
    await log.nextSession(stopping.signal);
    const round = new AbortController();
    const end = (reason?: unknown) => round.abort(reason);
    const stop = () => end();
    // Only a closed connection tells an idle projector that Postgres has been away.
    pool.on("error", end);
    stopping.signal.addEventListener("abort", stop);
    if (stopping.signal.aborted) stop();
    await Promise.all(streamNames.map((stream) => follow(stream, round.signal).catch(end)));
    pool.off("error", end);
    stopping.signal.removeEventListener("abort", stop);
    throw round.signal.reason;
  };

  rebuildRoutes(runtime);
  projectionMetrics(runtime);
  const running = keepTrying("projection", { logger, signal: stopping.signal }, followAll);
  return {
    async stop() {
      stopping.abort();
      await running;
    },
  };
}
