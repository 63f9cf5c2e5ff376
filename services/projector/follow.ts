import { setTimeout as sleep } from "node:timers/promises";
import { type StreamName, streamNames } from "../../schemas/envelope.ts";
import { CheckpointMoved, keepTrying, project } from "../../streams/index.ts";
import { liveSchema } from "../runtime/database.ts";
import type { Job } from "./job.ts";
import { migrate } from "./migrate.ts";

/** How long a replica that lost the checkpoint leaves the work to the one that won it. */
const standAsideMs = 250;

/** Keeps the live read models up with the log, until the job's signal fires. */
export function follow(job: Job): Promise<void> {
  return keepTrying("projection", { ...job, logger: job.log.logger }, () => followAll(job));
}

/** Any failure starts all over, migrations included: the database may come back empty. */
async function followAll(job: Job): Promise<void> {
  const { log, pool, signal } = job;
  await migrate(pool);
  await log.nextSession(signal);
  const round = new AbortController();
  const end = (reason: unknown) => round.abort(reason);
  // Only a closed connection tells an idle projector that Postgres has been away.
  pool.on("error", end);
  signal.addEventListener("abort", end);
  if (signal.aborted) end(signal.reason);
  const inRound = { ...job, signal: round.signal };
  await Promise.all(streamNames.map((stream) => followStream(inRound, stream).catch(end)));
  pool.off("error", end);
  signal.removeEventListener("abort", end);
  throw round.signal.reason;
}

async function followStream({ signal, ...job }: Job, stream: StreamName): Promise<void> {
  while (!signal.aborted) {
    await project({ ...job, schema: liveSchema, stream }, { signal }).catch((error) => {
      if (!(error instanceof CheckpointMoved)) throw error;
      return sleep(standAsideMs);
    });
  }
}
