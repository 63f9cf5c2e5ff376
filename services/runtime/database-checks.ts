import type pg from "pg";
import type { Check } from "../../schemas/doctor.ts";
import { type StreamName, streamNames } from "../../schemas/envelope.ts";
import { hasCode } from "../../schemas/errors.ts";
import { checkedCheckpoint, getCommit, headOf, type Log, lookUp } from "../../streams/index.ts";
import { liveSchema } from "./database.ts";
import type { Examination } from "./doctor.ts";

const minMajor = 14;
const maxLagSeconds = 30;

async function postgresCheck(pool: pg.Pool): Promise<Check[]> {
  const name = "postgres";
  const found = await lookUp<{ version: string; size: string; migrated: boolean }>(
    pool,
    `SELECT current_setting('server_version') AS version, to_regclass($1) IS NOT NULL AS migrated,
            pg_size_pretty(pg_database_size(current_database())) AS size`,
    [`${liveSchema}.checkpoints`],
  );
  const { version = "", size, migrated } = found ?? {};
  const detail = `Postgres ${version.split(" ")[0]}, ${size}`;
  if (Number.parseInt(version, 10) < minMajor)
    return [{ name, status: "fail", detail, fix: `use Postgres ${minMajor} or later` }];
  if (migrated) return [{ name, status: "ok", detail }];
  const fix = "start the projector service, as a role that owns the database and has CREATEROLE";
  return [{ name, status: "fail", detail: `${detail}, with no tables`, fix }];
}

async function lagCheck(log: Log, pool: pg.Pool, stream: StreamName): Promise<Check> {
  const name = `lag ${stream}`;
  const { sequence } = await checkedCheckpoint({ log, pool, schema: liveSchema, stream });
  const { first, last } = await headOf(log, stream);
  const next = Math.max(sequence + 1, first);
  if (next > last) return { name, status: "ok", detail: "caught up" };
  const [oldest] = (await getCommit(log, stream, next))?.decode() ?? [];
  const sinceMs = oldest && !(oldest instanceof Error) ? Date.parse(oldest.time) : Date.now();
  const seconds = Math.max(0, Math.round((Date.now() - sinceMs) / 1000));
  const detail = `${last - next + 1} commits and ${seconds} s behind`;
  if (seconds <= maxLagSeconds) return { name, status: "ok", detail };
  return { name, status: "warn", detail, fix: "check that a projector runs, and read its log" };
}

export function databaseExaminations(log: Log, pool: pg.Pool): Examination[] {
  const lag = (stream: StreamName): Examination => ({
    name: `lag ${stream}`,
    fix: "run fleetlog rebuild",
    // Any other failure is NATS's or Postgres's, and their own checks tell of it.
    run: () =>
      lagCheck(log, pool, stream).then(
        (check) => [check],
        (error) => (hasCode(error, "PROJECTION_DIVERGED") ? Promise.reject(error) : []),
      ),
  });
  const fix = "start Postgres, or correct DATABASE_URL. Only SQL needs it, and it catches up alone";
  return [{ name: "postgres", fix, run: () => postgresCheck(pool) }, ...streamNames.map(lag)];
}
