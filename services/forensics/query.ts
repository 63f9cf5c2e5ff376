import type { Socket } from "node:net";
import pg from "pg";
import Cursor from "pg-cursor";
import { FleetlogError } from "../../schemas/errors.ts";
import type { SqlRequest, SqlResult } from "../../schemas/forensics.ts";

const maxResultBytes = 64 * 1024 * 1024;
const { builtins } = pg.types;

/** A JSON number where that loses nothing, and the digits as text where it would. */
function exactNumber(text: string): number | string {
  const plain = text.includes(".") ? text.replace(/\.?0+$/, "") : text;
  const number = Number(text);
  const exact = Math.abs(number) <= Number.MAX_SAFE_INTEGER && String(number) === plain;
  return exact ? number : text;
}

const asText = (text: string) => text;
const finite = (text: string) => (Number.isFinite(Number(text)) ? Number(text) : text);

/** The driver would shift dates by this machine's zone, and turn the others into objects. */
const parsers = new Map<number, (text: string) => unknown>([
  [builtins.INT8, exactNumber],
  [builtins.NUMERIC, exactNumber],
  [builtins.FLOAT4, finite],
  [builtins.FLOAT8, finite],
  [builtins.DATE, asText],
  [builtins.TIMESTAMP, asText],
  [builtins.INTERVAL, asText],
  [builtins.BYTEA, asText],
]);

const textArray = 1009;
const parseTextArray = pg.types.getTypeParser(textArray as never) as (text: string) => unknown[];

function arrayOf(parse: (text: string) => unknown) {
  const each = (item: unknown): unknown =>
    Array.isArray(item) ? item.map(each) : typeof item === "string" ? parse(item) : item;
  return (text: string) => each(parseTextArray(text));
}

// bigint[], numeric[], and then date[], timestamp[], interval[] and bytea[].
for (const oid of [1016, 1231]) parsers.set(oid, arrayOf(exactNumber));
for (const oid of [1182, 1115, 1187, 1001]) parsers.set(oid, parseTextArray);

const types = { getTypeParser: (oid: number) => parsers.get(oid) ?? pg.types.getTypeParser(oid) };

async function connect(url: string): Promise<pg.Client> {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 3000 });
  // The query in flight fails with the same error.
  client.on("error", () => {});
  await client.connect();
  return client;
}

/**
 * Runs one statement as the reader, on a connection that is closed afterwards so that nothing it
 * sets or locks survives. Its limits are enforced from here, where the statement cannot lift them.
 */
export async function runQuery(url: string, request: SqlRequest, hungUp: AbortSignal) {
  const client = await connect(url);
  const socket = client.connection.stream as Socket;
  let stopped: Error | undefined;
  let backend = 0;
  const stop = (reason: Error) => {
    if (stopped) return;
    stopped = reason;
    socket.destroy();
    void terminate(url, backend);
  };
  const { timeout_seconds: seconds } = request;
  const timeout = new FleetlogError("QUERY_TIMEOUT", `the query took longer than ${seconds} s`);
  const timer = setTimeout(stop, seconds * 1000, timeout);
  const onHangUp = () => stop(hungUp.reason);
  hungUp.addEventListener("abort", onHangUp);
  socket.on("data", () => {
    if (socket.bytesRead <= maxResultBytes) return;
    stop(new FleetlogError("TOO_LARGE", `the result is over ${maxResultBytes} bytes; select less`));
  });
  try {
    hungUp.throwIfAborted();
    // In case this process dies first. The look-up also fixes the transaction as read-only.
    await client.query(`BEGIN READ ONLY; SET LOCAL timezone = 'UTC';
      SET LOCAL statement_timeout = ${Math.ceil(seconds * 1000) + 1000}`);
    backend = (await client.query("SELECT pg_backend_pid() AS pid")).rows[0].pid;
    return await readRows(client, request);
  } catch (error) {
    throw stopped ?? asQueryError(error);
  } finally {
    clearTimeout(timer);
    hungUp.removeEventListener("abort", onHangUp);
    socket.destroy();
  }
}

async function terminate(url: string, backend: number): Promise<void> {
  try {
    const client = await connect(url);
    await client.query("SELECT pg_terminate_backend($1)", [backend]).finally(() => client.end());
  } catch {
    // Postgres is gone, and the statement with it; or its own timeout will end it.
  }
}

/** A cursor takes exactly one statement, and fetches no more rows than it is asked for. */
function readRows(client: pg.Client, { query, params, limit }: SqlRequest) {
  const cursor = client.query(new Cursor<unknown[]>(query, params, { rowMode: "array", types }));
  return new Promise<Omit<SqlResult, "current">>((resolve, reject) => {
    // COPY sends its rows in messages that a cursor has no handler for.
    const refuseCopy = () =>
      reject(new FleetlogError("INVALID_QUERY", "COPY is not supported; use SELECT"));
    Object.assign(cursor, { handleCopyData: refuseCopy, handleCopyInResponse: refuseCopy });
    // A cursor that has had its last row takes no notice of the connection any more.
    client.once("end", () => reject(new Error("the connection closed")));
    cursor.read(limit + 1, (error, values, result) => {
      if (error) return reject(error);
      const columns = distinct(result.fields.map(({ name }) => name));
      const rows = values
        .slice(0, limit)
        .map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
      resolve({ columns, rows, truncated: values.length > limit });
    });
  });
}

/** A join can give two columns one name. The second becomes `name_2`, so that neither is lost. */
function distinct(names: string[]): string[] {
  const taken = new Set(names);
  return names.map((name, index) => {
    if (names.indexOf(name) === index) return name;
    let number = 2;
    while (taken.has(`${name}_${number}`)) number += 1;
    taken.add(`${name}_${number}`);
    return `${name}_${number}`;
  });
}

function asQueryError(error: unknown): unknown {
  // Classes 08 and 57P are about the connection and the server, not the statement.
  if (!(error instanceof pg.DatabaseError) || /^(080|57P)/.test(error.code ?? "")) return error;
  const where = error.position ? ` (at character ${error.position})` : "";
  const hint = error.hint ? `. ${error.hint}` : "";
  return new FleetlogError("INVALID_QUERY", `${error.message}${where}${hint}`);
}
