import pRetry from "p-retry";
import pg from "pg";
import { type StreamName, streamNames } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import type { RebuildProgress } from "../../schemas/forensics.ts";
import { applyMasks, currentMasks, headOf, inTransaction, project } from "../../streams/index.ts";
import { liveSchema } from "../runtime/database.ts";
import type { Job } from "./job.ts";
import { ensureViews, lockSchema, migrateTables } from "./migrate.ts";

const nextSchema = `${liveSchema}_next`;
const oldSchema = `${liveSchema}_old`;
const lockNotAvailable = "55P03";
const progressMs = 1000;
const deadlock = "40P01";

/** Fills a new schema from the log while the old one answers queries, then swaps them. */
export class Rebuild {
  readonly #pool: pg.Pool;
  readonly #startMs = performance.now();
  readonly #streams = new Map<StreamName, { first: number; last: number; at: number }>();
  #phase: RebuildProgress["phase"] = "filling";
  #events = 0;
  #parked = 0;

  constructor(
    private readonly job: Job,
    private readonly report: (progress: RebuildProgress) => void,
  ) {
    this.#pool = job.pool;
  }

  get #progress(): RebuildProgress {
    const expired: RebuildProgress["expired"] = {};
    let total = 0;
    let done = 0;
    for (const [stream, { first, last, at }] of this.#streams) {
      if (first > 1) expired[stream] = first - 1;
      total += last - first + 1;
      done += Math.max(0, at - first + 1);
    }
    const fraction = total > 0 ? done / total : Number(this.#phase === "done");
    const seconds = Math.round(performance.now() - this.#startMs) / 1000;
    return {
      phase: this.#phase,
      events: this.#events,
      fraction,
      seconds,
      parked: this.#parked,
      expired,
    };
  }

  /** The first report means that this is the only rebuild. The lock ends with its connection. */
  async run(): Promise<void> {
    await this.job.log
      .nextSession(AbortSignal.timeout(5000))
      .catch(() => this.job.log.assertConnected());
    const guard = await this.#pool.connect();
    let timer: NodeJS.Timeout | undefined;
    try {
      const lock = "SELECT WHERE pg_try_advisory_lock(hashtext('fleetlog rebuild'))";
      if ((await guard.query(lock)).rowCount === 0) {
        throw new FleetlogError("REBUILD_RUNNING", "another replica is already rebuilding");
      }
      await this.#findHeads();
      this.report(this.#progress);
      timer = setInterval(() => this.report(this.#progress), progressMs);
      await this.#build();
      this.report(this.#progress);
    } finally {
      clearInterval(timer);
      guard.release(true);
    }
  }

  async #build(): Promise<void> {
    const indexes = await inTransaction(this.#pool, async (client) => {
      await client.query(`DROP SCHEMA IF EXISTS ${nextSchema} CASCADE`);
      await migrateTables(client, nextSchema);
      return dropLookupIndexes(client);
    });
    await this.#fill();
    await Promise.all(indexes.map((definition) => this.#pool.query(definition)));
    await this.#pool.query(`ANALYZE ${(await tablesOf(this.#pool, nextSchema)).join(", ")}`);
    this.#phase = "swapping";
    await pRetry(
      async (attempt) => {
        await this.#fill();
        await this.#swap(Math.min(100 * 2 ** attempt, 20_000));
      },
      {
        retries: 20,
        minTimeout: 100,
        factor: 1,
        signal: this.job.signal,
        shouldRetry: ({ error }) =>
          error instanceof pg.DatabaseError &&
          [lockNotAvailable, deadlock].includes(error.code ?? ""),
      },
    );
    const parked = await this.#pool.query(`SELECT count(*)::int FROM ${liveSchema}.parked_rows`);
    this.#parked = parked.rows[0].count;
    this.#phase = "done";
  }

  async #findHeads(): Promise<void> {
    for (const stream of streamNames) {
      const { first, last } = await headOf(this.job.log, stream);
      this.#streams.set(stream, { first, at: 0, ...this.#streams.get(stream), last });
    }
  }

  /** Up to where the log ends now. */
  async #fill(): Promise<void> {
    const { log, projectors, signal } = this.job;
    // Before the heads, so that these masks lie over nothing beyond them.
    const masks = [...(await currentMasks(log)).all];
    await this.#findHeads();
    for (const [stream, reach] of this.#streams) {
      if (reach.at >= reach.last) continue;
      const onStored = (sequence: number, events: number) => {
        reach.at = sequence;
        this.#events += events;
      };
      const projection = { log, pool: this.#pool, schema: nextSchema, stream, projectors };
      await project(projection, { signal, until: reach.last, onStored });
      if (signal.aborted) throw new FleetlogError("LOG_UNAVAILABLE", "the server is stopping");
    }
    await applyMasks({ log, pool: this.#pool, schema: nextSchema, projectors }, masks, signal);
  }

  /** New queries wait behind the swap, so it soon gives way to a long one, and comes back. */
  #swap(lockTimeoutMs: number): Promise<void> {
    return inTransaction(this.#pool, async (client) => {
      await lockSchema(client);
      await client.query(`SET LOCAL lock_timeout = ${lockTimeoutMs}`);
      const checkpoints = `${liveSchema}.checkpoints`;
      const found = await client.query("SELECT WHERE to_regclass($1) IS NOT NULL", [checkpoints]);
      // With the live tables held still, the new ones can be brought at least as far.
      if (found.rowCount === 1) await client.query(`LOCK ${checkpoints} IN EXCLUSIVE MODE`);
      await this.#fill();
      await client.query(`
        CREATE SCHEMA IF NOT EXISTS ${liveSchema};
        ALTER SCHEMA ${liveSchema} RENAME TO ${oldSchema};
        ALTER SCHEMA ${nextSchema} RENAME TO ${liveSchema}`);
      await ensureViews(client, true);
      await client.query(`DROP SCHEMA ${oldSchema} CASCADE`);
    });
  }
}

/**
 * An index that only queries use is much cheaper to build at the end; but not a partial one, which
 * would cost a scan of the table for the few rows that it holds. Gives their definitions.
 */
async function dropLookupIndexes(client: pg.ClientBase): Promise<string[]> {
  const { rows } = await client.query<{ name: string; definition: string }>(
    `SELECT format('%I.%I', schemaname, indexname) AS name, indexdef AS definition FROM pg_indexes
     WHERE schemaname = $1 AND indexdef NOT LIKE 'CREATE UNIQUE %' AND indexdef NOT LIKE '% WHERE %'`,
    [nextSchema],
  );
  await client.query(`DROP INDEX ${rows.map(({ name }) => name).join(", ")}`);
  return rows.map(({ definition }) => definition);
}

export async function tablesOf(pool: pg.Pool, schema: string): Promise<string[]> {
  const { rows } = await pool.query<{ name: string }>(
    "SELECT format('%I.%I', schemaname, tablename) AS name FROM pg_tables WHERE schemaname = $1",
    [schema],
  );
  return rows.map(({ name }) => name);
}
