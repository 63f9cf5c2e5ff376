import { hash } from "node:crypto";
import type { Stored } from "../../../schemas/envelope.ts";
import {
  type Citation,
  type SuggestionFact,
  suggestionLapsed,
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

/** No submit takes this long. Until then its pull request may be there and not yet in the log. */
export const submitMs = 15 * 60_000;
const rememberPushesMs = 30 * 86_400_000;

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
}

export type Command =
  | { note: SuggestionFact }
  | { outdate: string; moved: Moved[] }
  | { lapse: string; reason: string };

export function digestOf({ record, based_on }: Citation): string {
  return hash("sha256", [record, ...based_on.toSorted()].join(" ")).slice(0, 16);
}

export function keyOf({ repository, branch }: Topic, citation: Citation): string {
  return `${repository} ${branch} ${digestOf(citation)}`;
}

function decide(state: SuggestionsState, command: Command): SuggestionFact[] {
  if ("note" in command) return [command.note];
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

function evolve({ watches, pushes }: SuggestionsState, event: Stored<SuggestionFact>): void {
  const { repository, branch, citation } = event.data;
  if (event.type === suggestionSubmitted && event.data.task && event.data.pushed) {
    const heads = [...(pushes.get(event.data.task)?.heads ?? []), event.data.head];
    pushes.set(event.data.task, { heads, since: event.time });
  }
  if (!citation) return;
  const key = keyOf(event.data, citation);
  const watch = watches.get(key);
  if (event.type === suggestionRequested) {
    const { time: since, actor, onbehalfof = actor, correlationid } = event;
    const started = { since, opensBy: after(since, submitMs), onbehalfof, correlationid };
    watches.set(key, { repository, branch, ...citation, number: watch?.number, ...started });
  } else if (event.type === suggestionSubmitted) {
    for (const [other, earlier] of [...watches]) {
      if (earlier.repository === repository && earlier.branch === branch) watches.delete(other);
    }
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
  initial: () => ({ watches: new Map(), pushes: new Map() }),
  decide: (state, command) => ({ facts: decide(state, command), result: undefined }),
  evolve,
  compact({ pushes }, time) {
    for (const [task, { since }] of pushes) {
      if (after(since, rememberPushesMs) <= time) pushes.delete(task);
    }
  },
};

export type Suggestions = Aggregates<SuggestionsState, Command, SuggestionFact, void>;
