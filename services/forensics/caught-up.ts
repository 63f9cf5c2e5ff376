import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { type StreamName, streamNames } from "../../schemas/envelope.ts";
import { FleetlogError, hasCode } from "../../schemas/errors.ts";
import {
  checkedCheckpoint,
  headOf,
  type Log,
  masksAreBehind,
  readCheckpoint,
} from "../../streams/index.ts";
import { databaseUnavailable, liveSchema } from "../runtime/database.ts";

const pollMs = 10;
/** Give up on a projection that has stood still for this long, or is still behind after that. */
const maxStallMs = 15_000;
const maxWaitMs = 120_000;
const maxEmptyingMs = 5000;

/**
 * Waits until the read models hold all that the log holds now. False if the log cannot say, or
 * if they are still behind after `patienceMs`.
 */
export async function catchUp(log: Log, pool: pg.Pool, patienceMs?: number): Promise<boolean> {
  try {
    const current = await Promise.all(
      streamNames.map((stream) => catchUpStream(log, pool, stream, patienceMs)),
    ).then(
      () => true,
      (error) =>
        patienceMs && hasCode(error, "PROJECTION_BEHIND") ? false : Promise.reject(error),
    );
    await untilMasked(log, pool);
    return current;
  } catch (error) {
    // During an outage, what Postgres has is better than no answer.
    if (hasCode(error, "LOG_UNAVAILABLE")) return false;
    throw databaseUnavailable(error);
  }
}

async function untilMasked(log: Log, pool: pg.Pool): Promise<void> {
  const untilMs = performance.now() + maxStallMs;
  while (await masksAreBehind({ log, pool, schema: liveSchema })) {
    if (performance.now() > untilMs) {
      const message = "a mask has not reached the read models; check that the projector is running";
      throw new FleetlogError("PROJECTION_BEHIND", message);
    }
    await sleep(pollMs);
  }
}

async function catchUpStream(log: Log, pool: pg.Pool, stream: StreamName, waitMs = maxWaitMs) {
  const source = { log, pool, schema: liveSchema, stream };
  const { first, last, imported } = await headOf(log, stream);
  if (imported !== undefined) await untilEmptied(source);
  const startMs = performance.now();
  let moved = { sequence: -1, atMs: startMs };
  for (let read = checkedCheckpoint; ; read = readCheckpoint) {
    const sequence = await read(source).then((cursor) => cursor.sequence, notMigratedYet);
    if (sequence >= last || (sequence >= 0 && first > last)) return;
    const nowMs = performance.now();
    if (sequence !== moved.sequence) moved = { sequence, atMs: nowMs };
    if (nowMs - moved.atMs > maxStallMs || nowMs - startMs > waitMs) {
      const message =
        `the read models are at ${stream} commit ${Math.max(0, sequence)} of ${last}; ` +
        "check that the projector is running, or query without waiting";
      throw new FleetlogError("PROJECTION_BEHIND", message);
    }
    await sleep(pollMs);
  }
}

/** After an import, the projector first has to drop the rows of the empty install. */
async function untilEmptied(source: Parameters<typeof checkedCheckpoint>[0]): Promise<void> {
  const untilMs = performance.now() + maxEmptyingMs;
  const isDiverged = (error: unknown) => hasCode(error, "PROJECTION_DIVERGED");
  while (
    performance.now() < untilMs &&
    (await checkedCheckpoint(source).then(() => false, isDiverged))
  ) {
    await sleep(pollMs * 10);
  }
}

function notMigratedYet(error: unknown): number {
  if (error instanceof pg.DatabaseError && error.code === "42P01") return -1;
  throw error;
}
