import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type StreamName, streamNames } from "../../schemas/envelope.ts";
import {
  CheckpointMoved,
  followMasks,
  keepTrying,
  project,
  together,
} from "../../streams/index.ts";
import { liveSchema } from "../runtime/database.ts";
import { makeWayForImport } from "./imported.ts";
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
  await makeWayForImport(job);
  // Only a closed connection tells an idle projector that Postgres has been away.
  const failWithPool = async (signal: AbortSignal) => {
    throw (await once(pool, "error", { signal }))[0];
  };
  const followers = streamNames.map(
    (stream) => (signal: AbortSignal) => followStream({ ...job, signal }, stream),
  );
  const mask = (signal: AbortSignal) => followMasks({ ...job, schema: liveSchema }, signal);
  await together(signal, failWithPool, mask, ...followers);
}

async function followStream({ signal, ...job }: Job, stream: StreamName): Promise<void> {
  while (!signal.aborted) {
    await project({ ...job, schema: liveSchema, stream }, { signal }).catch((error) => {
      if (!(error instanceof CheckpointMoved)) throw error;
      return sleep(standAsideMs);
    });
  }
}
