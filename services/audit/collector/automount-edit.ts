import { podSpecPath } from "./check.ts";
import { entryOf, type YamlNode } from "./yaml-tree.ts";

const key = "automountServiceAccountToken";

/** Replaces the characters from `start` up to `end`. */
export interface Edit {
  start: number;
  end: number;
  text: string;
}

/** Not where an anchor would carry the change elsewhere, or a merge key might undo it. */
function isOwnMap(node: YamlNode | undefined): boolean {
  return node?.kind === "map" && !node.isAnchored && !entryOf(node, "<<");
}

function insertion(source: string, name: YamlNode, map: YamlNode): Edit | undefined {
  const at = (start: number, text: string) => ({ start, end: start, text });
  if (map.isFlow)
    return source[map.start] === "{" ? at(map.start + 1, `"${key}": false, `) : undefined;
  if (!/^["']?:/.test(source.slice(name.end, name.end + 2))) return undefined;
  // Straight below the map's name, so that no comment is parted from what it is about.
  const lineStart = source.indexOf("\n", name.end) + 1;
  if (lineStart === 0 || lineStart > map.start) return undefined;
  const firstLine = source.slice(source.lastIndexOf("\n", map.start) + 1, map.start);
  const indent = /^ */.exec(firstLine)?.[0];
  return at(lineStart, `${indent}${key}: false${source[lineStart - 2] === "\r" ? "\r\n" : "\n"}`);
}

/**
 * The least change to `source` that turns the token off in this workload: one that changes nothing
 * if it is off, and none if it cannot be done safely.
 */
export function automountEdit(source: string, workload: YamlNode, kind: string): Edit | undefined {
  let entry: ReturnType<typeof entryOf> = { key: workload, value: workload };
  for (const name of podSpecPath(kind))
    entry = isOwnMap(entry?.value) ? entryOf(entry?.value, name) : undefined;
  if (!entry || !isOwnMap(entry.value)) return undefined;
  const present = entryOf(entry.value, key)?.value;
  if (!present) return insertion(source, entry.key, entry.value);
  const { start, end, text = "", isAnchored } = present;
  if (/^false$/i.test(text)) return { start, end: start, text: "" };
  return /^true$/i.test(text) && !isAnchored ? { start, end, text: "false" } : undefined;
}

export function applyEdits(source: string, edits: readonly Edit[]): string {
  const ordered = edits.toSorted((a, b) => a.start - b.start);
  const pieces = ordered.map(
    ({ start, text }, index) => source.slice(ordered[index - 1]?.end ?? 0, start) + text,
  );
  return pieces.join("") + source.slice(ordered.at(-1)?.end ?? 0);
}
