import { isMap, isScalar, type Pair, type ParsedNode, type YAMLMap } from "yaml";
import { podSpecPath } from "./check.ts";

const key = "automountServiceAccountToken";

/** Replaces the characters from `start` up to `end`. */
export interface Edit {
  start: number;
  end: number;
  text: string;
}

type Entry = Pair<ParsedNode, ParsedNode | null>;

function entryOf(map: YAMLMap.Parsed, name: string): Entry | undefined {
  return map.items.find((entry) => isScalar(entry.key) && entry.key.value === name);
}

/** Not where an anchor would carry the change elsewhere, or a merge key might undo it. */
function isOwnMap(node: unknown): node is YAMLMap.Parsed {
  return isMap(node) && !node.anchor && !node.has("<<");
}

function insertion(source: string, parent: Entry, map: YAMLMap.Parsed): Edit | undefined {
  const [first] = map.items;
  if (!first) return undefined;
  const at = (start: number, text: string) => ({ start, end: start, text });
  if (map.flow) return at(map.range[0] + 1, `"${key}": false, `);
  const keyEnd = parent.key.range[1];
  if (source[keyEnd] !== ":") return undefined;
  // Straight below the parent's line, so that no comment is parted from what it is about.
  const lineStart = source.indexOf("\n", keyEnd) + 1;
  const firstAt = first.key.range[0];
  const firstLine = source.slice(source.lastIndexOf("\n", firstAt) + 1, firstAt);
  const indent = /^ */.exec(firstLine)?.[0];
  return at(lineStart, `${indent}${key}: false${source[lineStart - 2] === "\r" ? "\r\n" : "\n"}`);
}

/**
 * The least change to `source` that turns the token off in this workload: one that changes nothing
 * if it is off, and none if it cannot be done safely.
 */
export function automountEdit(source: string, workload: unknown, kind: string): Edit | undefined {
  let [parent, node]: [Entry | undefined, unknown] = [undefined, workload];
  for (const name of podSpecPath(kind)) {
    parent = isOwnMap(node) ? entryOf(node, name) : undefined;
    node = parent?.value;
  }
  if (!parent || !isOwnMap(node)) return undefined;
  const present = entryOf(node, key);
  if (!present) return insertion(source, parent, node);
  const { value } = present;
  if (!isScalar(value) || value.anchor || typeof value.value !== "boolean") return undefined;
  const [start, end] = value.range;
  return value.value ? { start, end, text: "false" } : { start, end: start, text: "" };
}

export function applyEdits(source: string, edits: readonly Edit[]): string {
  const ordered = edits.toSorted((a, b) => a.start - b.start);
  const pieces = ordered.map(
    ({ start, text }, index) => source.slice(ordered[index - 1]?.end ?? 0, start) + text,
  );
  return pieces.join("") + source.slice(ordered.at(-1)?.end ?? 0);
}
