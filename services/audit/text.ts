import { clip } from "../runtime/clip.ts";
import { fenced, inert } from "../runtime/markdown.ts";

// Other people's text, as text, and no longer than its place allows once it has been escaped.

export const limits = { title: 300, prose: 1500, note: 2000, name: 320, cell: 120, lines: 40 };

export function clipLines(text: string): string {
  const lines = text.split("\n", limits.lines + 1);
  const kept = lines.length > limits.lines ? [...lines.slice(0, limits.lines - 1), "…"] : lines;
  return clip(kept.join("\n"), limits.note);
}

function oneLine(text: string): string {
  return text.replace(/[\s\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]+/gu, " ").trim();
}

function fitted(text: string, max: number, render: (text: string) => string): string {
  for (let length = max; ; length = Math.floor(length * 0.8)) {
    const rendered = render(clip(text, length));
    if (rendered.length <= max) return rendered;
  }
}

export function prose(text: string, max = limits.prose): string {
  return fitted(oneLine(text), max, (line) =>
    inert(line.replace(/[\\`|[]/g, "\\$&").replaceAll("<", "&lt;")),
  );
}

export function cell(text: string): string {
  return prose(text, limits.cell);
}

/** For a title, a commit message or chat. */
export function plainLine(text: string, max: number): string {
  return fitted(oneLine(text), max, (line) => inert(line, "plain"));
}

export function codeBlock(text: string, language: string): string {
  const printable = text.replace(/(?![\n\t])[\p{Cc}\p{Cs}]/gu, "\ufffd");
  return fitted(printable, limits.note + 100, (code) => fenced(code, language));
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function row(...cells: string[]): string {
  return `| ${cells.join(" | ")} |`;
}

export function tableHead(...names: string[]): string {
  return `${row(...names)}\n${row(...names.map(() => "---"))}`;
}

export interface Room {
  rows: number;
  characters: number;
}

/** A line for each of as many items as there is room for, and then the number left out. */
export function listed<Item>(
  items: readonly Item[],
  room: Room,
  lineOf: (item: Item) => string,
  total = items.length,
): string {
  const lines: string[] = [];
  let left = room.characters;
  for (const item of items.slice(0, room.rows)) {
    const line = lineOf(item);
    left -= line.length + 1;
    if (left < 0) break;
    lines.push(line);
  }
  if (total > lines.length) lines.push(`\n…and ${total - lines.length} more.`);
  return lines.join("\n");
}

export function paragraphs(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join("\n\n");
}
