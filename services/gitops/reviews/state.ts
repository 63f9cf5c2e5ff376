import {
  type Acceptance,
  type Ask,
  issueStalled,
  type PassReason,
  type ReviewFact,
  reviewAccepted,
  reviewPassed,
  reviewRefused,
  reviewRequested,
  reviewsAdvanced,
} from "../../../schemas/reviews.ts";
import { after } from "../../../schemas/time.ts";
import type { FeedCursor, Table } from "../../../streams/index.ts";
import { nameOf } from "../conventions.ts";

/** After this the markers in the thread are the only record, and they are enough. */
const rememberMs = 30 * 86_400_000;

export const tickMs = { reviews: 60_000, issues: 60_000, refusals: 600_000 };
export type Lane = keyof typeof tickMs;

export interface Request {
  ask: Ask;
  status: "requested" | "accepted" | "passed" | "settled";
  since: string;
  accepted?: Acceptance;
  reason?: PassReason;
}

export interface ReviewsState {
  cursor: Table<FeedCursor>;
  requests: Table<Request>;
  /** By task: the key of its request. */
  tasks: Table<string>;
  /** By pull request: the keys of requests that stand again if it is reopened or unlabelled. */
  parked: Table<readonly string[]>;
  /** By pull request: how many refusals were posted. */
  refusals: Table<{ count: number; since: string }>;
  /** By lane: the times of the turns taken in the last tick, and of those promised. */
  turns: Table<readonly string[]>;
  /** By issue: the idle spell for which it was escalated. */
  stalled: Table<{ idleSince: string; since: string }>;
}

export function initialState(): ReviewsState {
  return {
    cursor: new Map(),
    requests: new Map(),
    tasks: new Map(),
    parked: new Map(),
    refusals: new Map(),
    turns: new Map(),
    stalled: new Map(),
  };
}

export function laneOf(ask: Ask): Lane {
  return ask.comment ? "reviews" : "issues";
}

/** The row, unless `compact` may have dropped it. */
export function recalled<Row extends { since: string }>(row: Row | undefined, time: string) {
  return row && after(row.since, rememberMs) > time ? row : undefined;
}

const passing: readonly PassReason[] = ["closed", "excluded"];

export function evolve(state: ReviewsState, fact: ReviewFact, since: string): void {
  if (fact.type === reviewsAdvanced) {
    state.cursor.set("GITHUB", { logId: fact.data.log_id, through: fact.data.through });
    return;
  }
  const thread = nameOf(fact.data);
  if (fact.type === issueStalled) {
    state.stalled.set(thread, { idleSince: fact.data.idle_since, since });
    const request = state.requests.get(thread);
    if (request) state.requests.set(thread, { ...request, status: "settled", since });
    return;
  }
  const { key, repository, number, comment, login, text } = fact.data;
  const ask = { key, repository, number, comment, login, text };
  const accepted = state.requests.get(key)?.accepted;
  const become = (status: Request["status"], more?: Partial<Request>) =>
    state.requests.set(key, { ask, status, since, accepted, ...more });
  if (fact.type === reviewRequested) {
    become("requested");
    const rest = state.parked.get(thread)?.filter((parked) => parked !== key) ?? [];
    if (rest.length > 0) state.parked.set(thread, rest);
    else state.parked.delete(thread);
  } else if (fact.type === reviewAccepted) {
    const { message, task, start_at } = fact.data;
    become("accepted", { accepted: { message, task, start_at } });
    state.tasks.set(task, key);
    takeTurn(state, laneOf(ask), start_at, since);
  } else if (fact.type === reviewPassed) {
    become("passed", { reason: fact.data.reason });
    if (comment && passing.includes(fact.data.reason))
      state.parked.set(thread, [...(state.parked.get(thread) ?? []), key]);
  } else {
    become("settled");
    if (fact.type !== reviewRefused || !fact.data.told) return;
    const count = (recalled(state.refusals.get(thread), since)?.count ?? 0) + 1;
    state.refusals.set(thread, { count, since });
    takeTurn(state, "refusals", since, since);
  }
}

function takeTurn(state: ReviewsState, lane: Lane, at: string, time: string): void {
  const tickStart = after(time, -tickMs[lane]);
  state.turns.set(lane, [...(state.turns.get(lane) ?? []).filter((turn) => turn > tickStart), at]);
}

export function compact(state: ReviewsState, time: string): void {
  for (const table of [state.requests, state.refusals, state.stalled]) {
    for (const [key, row] of table) if (!recalled(row, time)) table.delete(key);
  }
  for (const [task, key] of state.tasks) if (!state.requests.get(key)) state.tasks.delete(task);
  for (const [thread, keys] of state.parked) {
    if (!keys.some((key) => state.requests.get(key))) state.parked.delete(thread);
  }
}
