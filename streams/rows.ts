import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { getTableConfig, type PgTable } from "drizzle-orm/pg-core";
import pg from "pg";
import { from as copyFrom } from "pg-copy-streams";

type Row = Record<string, unknown>;

/** An insert is encoded at once, while Postgres is still busy with the batch before. */
export type RowChange = { table: PgTable } & ({ line: string } | { row: Row });

/** A row that no other event produces. */
export function insert<T extends PgTable>(table: T, row: T["$inferInsert"]): RowChange {
  const cells = layoutOf(table).columns.map(({ name, isJson }) =>
    copyCell((row as Row)[name], isJson),
  );
  return { table, line: cells.join("\t") };
}

/** Creates the row, or sets the given columns of the one with the same primary key. */
export function merge<T extends PgTable>(table: T, row: T["$inferInsert"]): RowChange {
  return { table, row };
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

interface Layout {
  name: string;
  columns: { name: string; isJson: boolean }[];
  keys: string[];
}

const layouts = new Map<PgTable, Layout>();

function layoutOf(table: PgTable): Layout {
  let layout = layouts.get(table);
  if (!layout) {
    const { name, columns, primaryKeys } = getTableConfig(table);
    const keys = primaryKeys[0]?.columns ?? columns.filter((column) => column.primary);
    layout = {
      name: pg.escapeIdentifier(name),
      columns: columns.map(({ name, dataType }) => ({ name, isJson: dataType === "json" })),
      keys: keys.map((column) => column.name),
    };
    layouts.set(table, layout);
  }
  return layout;
}

function list(names: readonly string[]): string {
  return names.map(pg.escapeIdentifier).join(", ");
}

async function insertRows(client: pg.ClientBase, schema: string, table: PgTable, lines: string[]) {
  const { name, columns } = layoutOf(table);
  const copy = copyFrom(
    `COPY ${schema}.${name} (${list(columns.map(({ name }) => name))}) FROM STDIN`,
  );
  await pipeline(Readable.from(Buffer.from(`${lines.join("\n")}\n`)), client.query(copy));
}

async function mergeRows(client: pg.ClientBase, schema: string, table: PgTable, rows: Row[]) {
  const { name, columns, keys } = layoutOf(table);
  const target = `${schema}.${name}`;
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
  const tables = new Map<PgTable, { lines: string[]; rows: Row[] }>();
  for (const change of changes) {
    const pending = tables.get(change.table) ?? { lines: [], rows: [] };
    tables.set(change.table, pending);
    if ("line" in change) pending.lines.push(change.line);
    else pending.rows.push(change.row);
  }
  for (const [table, { lines, rows }] of tables) {
    if (lines.length > 0) await insertRows(client, schema, table, lines);
    if (rows.length > 0) await mergeRows(client, schema, table, rows);
  }
}

const copyUnescapes = new Map(
  Object.entries(copyEscapes).map(([char, escaped]) => [escaped, char]),
);

function rowOf(change: RowChange): Row {
  if ("row" in change) return change.row;
  const cells = change.line.split("\t");
  const entries = layoutOf(change.table).columns.map(({ name, isJson }, index) => {
    if (cells[index] === "\\N") return [name, null];
    const text = (cells[index] ?? "").replace(/\\./g, (found) => copyUnescapes.get(found) ?? found);
    return [name, isJson ? JSON.parse(text) : text];
  });
  return Object.fromEntries(entries);
}

/** Puts `wanted` in the place of an earlier change, in the cells that still hold what it wrote. */
export async function correctRow(
  client: pg.ClientBase,
  schema: string,
  earlier: RowChange,
  wanted: RowChange,
): Promise<void> {
  if ("line" in earlier && "line" in wanted && earlier.line === wanted.line) return;
  const { name, keys } = layoutOf(earlier.table);
  const [was, now] = [rowOf(earlier), rowOf(wanted)];
  const updates = Object.keys(was)
    .filter((column) => JSON.stringify(was[column]) !== JSON.stringify(now[column]))
    .map(pg.escapeIdentifier)
    .map(
      (one) => `${one} = CASE stored.${one} WHEN was.${one} THEN now.${one} ELSE stored.${one} END`,
    );
  if (updates.length === 0) return;
  const target = `${schema}.${name}`;
  const same = keys.map(pg.escapeIdentifier).map((key) => `stored.${key} = was.${key}`);
  await client.query(
    `UPDATE ${target} AS stored SET ${updates.join(", ")}
     FROM json_populate_record(NULL::${target}, $1) AS was,
          json_populate_record(NULL::${target}, $2) AS now
     WHERE ${same.join(" AND ") || "true"}`,
    [storableJson(was), storableJson(now)],
  );
}
