import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import type { StreamName } from "../schemas/envelope.ts";
import { FleetlogError } from "../schemas/errors.ts";
import { type Item, itemOf, type Projector, writeItems } from "./batch.ts";
import type { Commit } from "./commit.ts";
import type { Log } from "./log.ts";
import { type Cursor, headOf, whyDiverged } from "./lookups.ts";
import { withPayload } from "./payloads.ts";
import { readCommits } from "./read.ts";
import { inTransaction, lookUp } from "./transaction.ts";

const maxBatchBytes = 4 * 1024 * 1024;

/** Once caught up, rest this many times as long as the last batch took, so that batches grow. */
const restFactor = 8;
const maxRestMs = 200;

export interface Projection {
  log: Log;
  pool: pg.Pool;
  schema: string;
  stream: StreamName;
  projectors: readonly Projector[];
}

/** Another replica, or a rebuild, moved the checkpoint first. */
export class CheckpointMoved extends Error {}

type Source = Omit<Projection, "projectors">;

export async function readCheckpoint({ pool, schema, stream }: Source): Promise<Cursor> {
  const stored = await lookUp<Cursor>(
    pool,
    `SELECT log_id AS "logId", sequence::float8, commit_id AS "commitId"
     FROM ${schema}.checkpoints WHERE stream = $1`,
    [stream],
  );
  return stored ?? { logId: "", sequence: 0, commitId: "" };
}

/** The checkpoint, once it is known to be a place in this log. */
export async function checkedCheckpoint(source: Source): Promise<Cursor> {
  const checkpoint = await readCheckpoint(source);
  const reason = await whyDiverged(source.log, source.stream, checkpoint);
  if (!reason) return checkpoint;
  const message = `the database does not match the log: ${reason}. Run fleetlog rebuild`;
  throw new FleetlogError("PROJECTION_DIVERGED", message);
}

export interface Run {
  signal: AbortSignal;
  /** Stop at this sequence. Without it the projection follows the stream. */
  until?: number;
  onStored?(sequence: number, events: number): void;
}

/** Projects a stream on from its checkpoint. */
export async function project(projection: Projection, run: Run): Promise<void> {
  const { log, stream } = projection;
  let checkpoint = await checkedCheckpoint(projection);
  const { logId } = await headOf(log, stream);
  let storing = Promise.resolve();
  const store = async (batch: Batch) => {
    await storing;
    if (!batch.last) return;
    const from = checkpoint;
    const to = { logId, sequence: batch.last.sequence, commitId: batch.last.id };
    checkpoint = to;
    storing = storeBatch(projection, from, to, batch.items).then(() =>
      run.onStored?.(to.sequence, batch.items.length),
    );
    // It is awaited before the next one starts; until then it must not count as unhandled.
    storing.catch(() => {});
  };
  const { until, signal } = run;
  const range = { after: checkpoint.sequence, until, signal, restful: until === undefined };
  let batch = new Batch(projection);
  try {
    for await (const { items: commits, more } of readCommits(log, stream, range)) {
      const startMs = performance.now();
      for (const commit of commits) {
        await batch.add(commit);
        if (batch.bytes < maxBatchBytes) continue;
        // The next batch is made ready while Postgres takes this one.
        await store(batch);
        batch = new Batch(projection);
      }
      if (more) continue;
      await store(batch);
      batch = new Batch(projection);
      await storing;
      if (!range.restful) continue;
      await sleep(Math.min(maxRestMs, (performance.now() - startMs) * restFactor));
    }
  } finally {
    await storing;
  }
}

class Batch {
  readonly items: Item[] = [];
  bytes = 0;
  last: Commit | undefined;
  #yieldAt = 128;

  constructor(private readonly projection: Projection) {}

  async add(commit: Commit): Promise<void> {
    const { log, projectors } = this.projection;
    for (const [index, decoded] of commit.decode().entries()) {
      let event = decoded;
      if (!(event instanceof Error) && event.dataref !== undefined) {
        this.bytes += maxBatchBytes;
        event = await withPayload(log, event);
      }
      this.items.push(itemOf(commit, index, event, projectors));
    }
    this.bytes += commit.bytes;
    this.last = commit;
    if (this.items.length < this.#yieldAt) return;
    // Lets the batch before this one go on to its next statement.
    this.#yieldAt = this.items.length + 128;
    await nextTurn();
  }
}

/** The checkpoint moves first: its row lock keeps every other writer of the stream out. */
function storeBatch({ pool, schema, stream }: Projection, from: Cursor, to: Cursor, items: Item[]) {
  return inTransaction(pool, async (client) => {
    // If a crash loses this commit, it loses the checkpoint with it. The disk is the log's to use.
    await client.query("SET LOCAL synchronous_commit = off");
    const { rowCount } = await client.query(
      `UPDATE ${schema}.checkpoints SET log_id = $2, sequence = $3, commit_id = $4, moved_at = now()
       WHERE stream = $1 AND sequence = $5 AND commit_id = $6`,
      [stream, to.logId, to.sequence, to.commitId, from.sequence, from.commitId],
    );
    if (rowCount !== 1) throw new CheckpointMoved();
    await writeItems(client, schema, items);
  });
}
