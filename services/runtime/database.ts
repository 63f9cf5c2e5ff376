import pg from "pg";
import type { Logger } from "pino";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import { lookUp } from "../../streams/index.ts";

/** The tables of the read models. The views over them are in `public`. */
export const liveSchema = "fleetlog";

/** What outlives a rebuild. */
export const settingsTable = "fleetlog_private.settings";

export interface Database {
  url: string;
  pool: pg.Pool;
}

export function openDatabase(url: string, logger: Logger): Database {
  const pool = new pg.Pool({
    connectionString: url,
    application_name: "fleetlog",
    max: 16,
    connectionTimeoutMillis: 3000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    // A replica that freezes in a transaction must not hold a checkpoint for ever.
    idle_in_transaction_session_timeout: 60_000,
  });
  // A broken connection also fails whatever uses it next, which is where it is dealt with.
  const note = (error: Error) => logger.debug(`Postgres: ${messageOf(error)}`);
  pool.on("error", note).on("connect", (client) => client.on("error", note));
  return { url, pool };
}

export function databaseUnavailable(cause: unknown): FleetlogError {
  if (cause instanceof FleetlogError) return cause;
  const message = `Postgres is unavailable (${messageOf(cause)}); fleetlog replay works without it`;
  return new FleetlogError("DATABASE_UNAVAILABLE", message, { cause });
}

export interface ReaderLogin {
  role: string;
  password: string;
}

export async function readSetting<T>(client: pg.Pool | pg.ClientBase, name: string) {
  const query = `SELECT value FROM ${settingsTable} WHERE name = $1`;
  return (await lookUp<{ value: T }>(client, query, [name]))?.value;
}

/** The URL of the login that can only read the views. */
export async function readerUrl({ url, pool }: Database): Promise<string> {
  const login = await readSetting<ReaderLogin>(pool, "reader");
  if (!login) throw new Error("the projector has not set the database up yet");
  const reader = new URL(url);
  // These would override the name and password, and log in as the owner.
  for (const name of ["user", "password"]) reader.searchParams.delete(name);
  // Left out, the database's name would default to the reader's own.
  if (reader.pathname.length <= 1) reader.pathname = `/${new pg.Client(url).database}`;
  reader.username = encodeURIComponent(login.role);
  reader.password = login.password;
  if (!reader.username) throw new Error("DATABASE_URL needs a host");
  return reader.href;
}
