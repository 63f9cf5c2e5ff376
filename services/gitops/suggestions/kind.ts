import { hash } from "node:crypto";
import type { Envelope, Stored } from "../../../schemas/envelope.ts";
import {
  type Citation,
  type Merged,
  type Submitted,
  type SuggestionFact,
  suggestionLapsed,
  suggestionMerged,
  suggestionOutdated,
  suggestionRequested,
  suggestionSubmitted,
  type Topic,
} from "../../../schemas/suggestions.ts";
import { after } from "../../../schemas/time.ts";
import type { Moved } from "../../../schemas/writes.ts";
import {
  type AggregateKind,
  type Aggregates,
  subjectOf,
  type Table,
} from "../../../streams/index.ts";
import { nameOf } from "../conventions.ts";

/** No submit takes this long. Until then its pull request may be there and not yet in the log. */
export const submitMs = 15 * 60_000;
export const rememberDays = 90;

export function isForgotten(since: string, time: string): boolean {
  return after(since, rememberDays * 86_400_000) <= time;
}

/** A citation that held when it was submitted. It starts before anything is sent to GitHub. */
export interface Watch extends Topic, Citation {
  since: string;
  number?: number;
  opensBy?: string;
  onbehalfof: string;
  correlationid?: string;
}

export interface SuggestionsState {
  watches: Table<Watch>;
  /** By task: the commits that it sent up. */
  pushes: Table<{ heads: readonly string[]; since: string }>;
  /** By idempotency key. */
  answers: Table<{ hash: string; submitted: Submitted; since: string }>;
  /** By `OWNER/NAME#NUMBER`: those with a record, until they are merged. */
  pulls: Table<Pick<Envelope, "record" | "onbehalfof" | "correlationid"> & { since: string }>;
}

export type Command =
  | { note: SuggestionFact }
  | { merged: Merged }
  | { outdate: string; moved: Moved[] }
  | { lapse: string; reason: string };

export function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value)).slice(0, 24);
}

export function digestOf({ record, based_on }: Citation): string {
  return digest([record, based_on.toSorted()]);
}

export function keyOf({ repository, branch }: Topic, citation: Citation): string {
  return `${repository} ${branch} ${digestOf(citation)}`;
}

function decide(state: SuggestionsState, command: Command, time: string): SuggestionFact[] {
  if ("note" in command) return [command.note];
  if ("merged" in command) {
    const pull = state.pulls.get(nameOf(command.merged));
    if (!pull || isForgotten(pull.since, time)) return [];
    const { since: _, ...about } = pull;
    return [{ type: suggestionMerged, ...about, data: command.merged }];
  }
  const watch = state.watches.get("outdate" in command ? command.outdate : command.lapse);
  if (!watch) return [];
  const { repository, branch, number, record, based_on, opensBy } = watch;
  const data = { repository, branch, number, citation: { record, based_on } };
  if ("lapse" in command)
    return [{ type: suggestionLapsed, record, data: { ...data, reason: command.reason } }];
  // Evidence is left out: a pull request has more readers than a record.
  const moved = command.moved.map(({ current_evidence: _, ...rest }) => rest);
  return [{ type: suggestionOutdated, record, data: { ...data, moved, opens_by: opensBy } }];
}

function evolve(state: SuggestionsState, event: Stored<SuggestionFact>): void {
  evolveWatches(state, event);
  if (event.type === suggestionMerged) state.pulls.delete(nameOf(event.data));
  if (event.type !== suggestionSubmitted) return;
  const { time: since, record, actor, onbehalfof = actor, correlationid } = event;
  const { task, repeat, citation: _, ...submitted } = event.data;
  if (record) {
    // Who first asked for it, and not a reviewer who had it amended.
    const first = state.pulls.get(nameOf(submitted)) ?? { onbehalfof, correlationid };
    state.pulls.set(nameOf(submitted), { ...first, record, since });
  }
  if (repeat) state.answers.set(repeat.key, { hash: repeat.hash, submitted, since });
  if (task && submitted.pushed) {
    const heads = [...(state.pushes.get(task)?.heads ?? []), submitted.head];
    state.pushes.set(task, { heads, since });
  }
}

function evolveWatches({ watches }: SuggestionsState, event: Stored<SuggestionFact>): void {
  const { repository, branch, citation } = event.data;
  const endAll = () => {
    for (const [key, watch] of [...watches]) {
      if (watch.repository === repository && watch.branch === branch) watches.delete(key);
    }
  };
  if (event.type === suggestionMerged) endAll();
  if (!citation) return;
  const key = keyOf(event.data, citation);
  const watch = watches.get(key);
  if (event.type === suggestionRequested) {
    const { time: since, actor, onbehalfof = actor, correlationid } = event;
    const started = { since, opensBy: after(since, submitMs), onbehalfof, correlationid };
    watches.set(key, { repository, branch, ...citation, number: watch?.number, ...started });
  } else if (event.type === suggestionSubmitted) {
    endAll();
    if (watch) watches.set(key, { ...watch, number: event.data.number, opensBy: undefined });
  } else if (event.type === suggestionOutdated || event.type === suggestionLapsed) {
    watches.delete(key);
  }
}

export const suggestionsKind: AggregateKind<SuggestionsState, Command, SuggestionFact, void> = {
  name: "suggestions",
  stream: "DECISIONS",
  prefix: subjectOf("DECISIONS", "suggestions"),
  stateVersion: 1,
  initial: () => ({ watches: new Map(), pushes: new Map(), answers: new Map(), pulls: new Map() }),
  decide: (state, command, time) => ({ facts: decide(state, command, time), result: undefined }),
  evolve,
  compact({ pushes, answers, pulls }, time) {
    for (const table of [pushes, answers, pulls]) {
      for (const [key, { since }] of table) if (isForgotten(since, time)) table.delete(key);
    }
  },
};

export type Suggestions = Aggregates<SuggestionsState, Command, SuggestionFact, void>;
