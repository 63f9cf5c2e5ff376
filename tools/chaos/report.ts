import { table } from "../cli/output.ts";
import { type Sample, trendsOf } from "./check-outcomes.ts";
import type { Violation } from "./history.ts";
import type { Load } from "./load.ts";

export interface Episode {
  fault: string;
  startMs: number;
  endMs: number;
}

/** The longest time in an episode in which no record write was acknowledged. */
function gapSeconds({ startMs, endMs }: Episode, acknowledgedMs: number[]): number {
  let [longestMs, lastMs] = [0, startMs];
  for (const atMs of [...acknowledgedMs.filter((at) => at > startMs && at < endMs), endMs]) {
    longestMs = Math.max(longestMs, atMs - lastMs);
    lastMs = atMs;
  }
  return longestMs / 1000;
}

export function report(load: Load, episodes: Episode[], samples: Sample[], found: Violation[]) {
  const acknowledgedMs = load.operations
    .filter(({ op, outcome }) => op !== "read" && outcome === "ok")
    .map(({ endMs }) => endMs);
  const faults = [...Map.groupBy(episodes, ({ fault }) => fault)].map(([fault, own]) => [
    fault,
    own.length,
    Math.max(...own.map((episode) => gapSeconds(episode, acknowledgedMs))).toFixed(1),
  ]);
  const answers = Map.groupBy(
    load.operations,
    ({ op, outcome, error = "" }) => `${op === "read" ? op : "write"} ${outcome} ${error}`,
  );
  const counts = [
    ...[...answers].map(([answer, { length }]) => [answer, length]).sort(),
    ["webhooks acknowledged", load.webhooks.length],
    ["chat messages acknowledged", load.chat.acknowledged.length],
    ["tasks run", load.runs.length],
    ["replies posted", load.chat.posts.size],
  ];
  const trends = trendsOf(samples).map(({ name, early, late }) => [name, early, late]);
  const broken = [...Map.groupBy(found, ({ rule }) => rule)].map(
    ([rule, own]) => `BROKEN ${own.length} times: ${rule}. First: ${own[0]?.detail}`,
  );
  return [
    table(["fault", "times", "longest without a write, s"], faults),
    table(["clients saw", "times"], counts),
    table(["median", "second quarter", "last quarter"], trends),
    broken.join("\n") || "Every rule held.",
  ].join("\n\n");
}
