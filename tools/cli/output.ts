import { once } from "node:events";
import { createRequire } from "node:module";
import { clip } from "../../services/runtime/clip.ts";

const maxCellLength = 120;

/** Users' text on one line, with nothing that a terminal would obey. */
export function plain(value: unknown): string {
  if (value === null || value === undefined) return "";
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return inert(text.replaceAll("\n", "\\n"));
}

/** Control characters but the newline, and the marks that reorder text, as escapes. */
export function inert(text: string): string {
  return text.replace(
    /(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function inertButTabs(text: string): string {
  return text.replace(/[^\t]+/g, inert);
}

export function clipped(value: unknown, length = maxCellLength): string {
  return clip(plain(value), length);
}

const load = createRequire(import.meta.url);

/** The library is loaded only when it is needed: its patterns take longer than the rest of a start. */
function widthOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  return (load("string-width") as typeof import("string-width")).default(text);
}

/** Each row with its cells padded to their column's width on a terminal. */
export function aligned(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(row[column] ?? "")), 0),
  );
  const pad = (cell: string, column: number) =>
    cell + " ".repeat((widths[column] ?? 0) - widthOf(cell));
  return rows.map((row) => row.map(pad).join("  "));
}

export function table(head: string[], rows: unknown[][]): string {
  const lines = aligned([head, ...rows].map((row) => row.map((cell) => clipped(cell))));
  return lines.map((line) => line.trimEnd()).join("\n");
}

export async function print(text: string): Promise<void> {
  if (!process.stdout.write(`${text}\n`)) await once(process.stdout, "drain");
}

export function note(text: string): void {
  process.stderr.write(`${inert(text)}\n`);
}

/** JSON for programs, or else what `forPeople` makes of it. */
export function show<T>(options: { json?: boolean }, value: T, forPeople: (value: T) => string) {
  return print(options.json ? JSON.stringify(value, null, 2) : forPeople(value));
}

/** A line for each item as it comes. Those that come together are written together. */
export async function showEach<T>(
  options: { json?: boolean },
  items: AsyncIterable<T>,
  forPeople: (item: T) => string,
): Promise<void> {
  const lines: string[] = [];
  const flush = () => lines.length > 0 && process.stdout.write(`${lines.splice(0).join("\n")}\n`);
  try {
    for await (const item of items) {
      if (lines.push(options.json ? JSON.stringify(item) : forPeople(item)) === 1)
        setImmediate(flush);
      if (lines.length === 1000) flush();
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
    }
  } finally {
    flush();
  }
}

export async function collect<T>(
  items: AsyncIterable<T>,
  limit = Number.POSITIVE_INFINITY,
): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) if (all.push(item) >= limit) break;
  return all;
}
