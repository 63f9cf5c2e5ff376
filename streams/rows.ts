import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { getTableConfig, type PgTable } from "drizzle-orm/pg-core";
import pg from "pg";
import { from as copyFrom } from "pg-copy-streams";

const rowsPerWrite = 256;

type Row = Record<string, unknown>;

export interface RowChange {
  table: PgTable;
  row: Row;
  merges: boolean;
}

/** A row that no other event produces. */
export function insert<T extends PgTable>(table: T, row: T["$inferInsert"]): RowChange {
  return { table, row, merges: false };
}

/** Creates the row, or sets the given columns of the one with the same primary key. */
export function merge<T extends PgTable>(table: T, row: T["$inferInsert"]): RowChange {
  return { table, row, merges: true };
}

/** Postgres can hold neither NUL nor half a surrogate pair. Each becomes U+FFFD. */
function storableJson(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\u")) return json;
  return json.replace(/\\(?:u0000|ud[89a-f]..|\\)/g, (found) =>
    found === "\\\\" ? found : "\ufffd",
  );
}

export function storableText(text: string): string {
  return text.replaceAll("\0", "\ufffd");
}

const copyEscapes: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const needsEscape = /[\\\n\r\t\0]/;
const everyEscape = new RegExp(needsEscape, "g");

function copyCell(value: unknown, isJson: boolean): string {
  if (value === undefined || value === null) return "\\N";
  if (isJson) return storableJson(value).replaceAll("\\", "\\\\");
  if (typeof value !== "string") return String(value);
  return needsEscape.test(value)
    ? value.replace(everyEscape, (found) => copyEscapes[found] ?? storableText(found))
    : value;
}

function layoutOf(schema: string, table: PgTable) {
  const { name, columns, primaryKeys } = getTableConfig(table);
  const keys = primaryKeys[0]?.columns ?? columns.filter((column) => column.primary);
  return {
    target: `${pg.escapeIdentifier(schema)}.${pg.escapeIdentifier(name)}`,
    columns: columns.map(({ name, dataType }) => ({ name, isJson: dataType === "json" })),
    keys: keys.map((column) => column.name),
  };
}
type Layout = ReturnType<typeof layoutOf>;

function list(names: readonly string[]): string {
  return names.map(pg.escapeIdentifier).join(", ");
}

async function insertRows(client: pg.ClientBase, { target, columns }: Layout, rows: Row[]) {
  // Encoded a few at a time, so that Postgres works on one piece while we make the next.
  function* pieces() {
    for (let at = 0; at < rows.length; at += rowsPerWrite) {
      let piece = "";
      for (const row of rows.slice(at, at + rowsPerWrite)) {
        piece += `${columns.map(({ name, isJson }) => copyCell(row[name], isJson)).join("\t")}\n`;
      }
      yield piece;
    }
  }
  const copy = copyFrom(`COPY ${target} (${list(columns.map(({ name }) => name))}) FROM STDIN`);
  await pipeline(Readable.from(pieces(), { highWaterMark: 1 }), client.query(copy));
}

async function mergeRows(client: pg.ClientBase, { target, columns, keys }: Layout, rows: Row[]) {
  const merged = new Map<string, Row>();
  for (const row of rows) {
    const key = keys.map((name) => row[name]).join("\0");
    const earlier = merged.get(key);
    merged.set(key, earlier ? { ...earlier, ...row } : row);
  }
  const updates = columns
    .filter(({ name }) => !keys.includes(name))
    .map(({ name }) => pg.escapeIdentifier(name))
    .map((column) => `${column} = coalesce(excluded.${column}, stored.${column})`);
  await client.query(
    `INSERT INTO ${target} AS stored SELECT * FROM json_populate_recordset(NULL::${target}, $1)
     ON CONFLICT (${list(keys)}) DO UPDATE SET ${updates.join(", ")}`,
    [storableJson([...merged.values()])],
  );
}

/** Applies changes with one statement for each table. */
export async function writeRows(client: pg.ClientBase, schema: string, changes: RowChange[]) {
  const inserts = new Map<PgTable, Row[]>();
  const merges = new Map<PgTable, Row[]>();
  for (const change of changes) {
    const tables = change.merges ? merges : inserts;
    const rows = tables.get(change.table);
    if (rows) rows.push(change.row);
    else tables.set(change.table, [change.row]);
  }
  for (const [table, rows] of inserts) await insertRows(client, layoutOf(schema, table), rows);
  for (const [table, rows] of merges) await mergeRows(client, layoutOf(schema, table), rows);
}
