import type { TimelineEntry } from "../../../../schemas/timeline.ts";
import { lineOf } from "./explain.ts";

export interface Filter {
  text: string;
  /** A kind of entry, or `failures`. */
  show: string;
  actor: string;
}

const searchable = new WeakMap<TimelineEntry, string>();

function wordsOf(entry: TimelineEntry): string {
  const { actor, write, outcome, workload } = entry;
  const words =
    searchable.get(entry) ??
    [actor, write?.field, outcome, workload, lineOf(entry)].join(" ").toLowerCase();
  searchable.set(entry, words);
  return words;
}

export function filtered(entries: readonly TimelineEntry[], { text, show, actor }: Filter) {
  const wanted = text.trim().toLowerCase();
  return entries.filter(
    (entry) =>
      (!actor || entry.actor === actor) &&
      (!show || (show === "failures" ? entry.failed : entry.kind === show)) &&
      (!wanted || wordsOf(entry).includes(wanted)),
  );
}
