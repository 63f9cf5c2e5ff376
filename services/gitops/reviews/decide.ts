import { noticeRaised } from "../../../schemas/chat.ts";
import { type Fact, isAfter, type Position } from "../../../schemas/envelope.ts";
import {
  type Ask,
  type Ending,
  issueStalled,
  type PassReason,
  type ReviewFact,
  reviewAccepted,
  reviewAnswered,
  reviewPassed,
  reviewRefused,
  reviewRequested,
  reviewsAdvanced,
  type Thread,
} from "../../../schemas/reviews.ts";
import { after, later } from "../../../schemas/time.ts";
import { cursorIn, draftOf } from "../../../streams/index.ts";
import { taskIdOf } from "../../runtime/tasks.ts";
import { nameOf } from "../conventions.ts";
import { evolve, type Lane, laneOf, type ReviewsState, recalled, tickMs } from "./state.ts";

export interface Limits {
  perTick: number;
  refusalsPerPullRequest: number;
}

/** An input that matters: an ask, or a pull request that is open and not ignored. */
export type Sign = { ask: Ask; declined?: boolean } | { listening: Thread };

export interface Sighting {
  position: Position;
  id?: string;
  sign?: Sign;
}

export type Order =
  | { logId: string; sightings: Sighting[] }
  | { accept: Ask }
  | { refuse: Ask; refusalsInThread: number }
  | { pass: Ask; reason: PassReason }
  | { answered: string; as: Ending }
  | { stalled: Thread; idleSince: string };

export interface Command {
  limits: Limits;
  order: Order;
  /** The record that a pull request was opened for, which its conversation then belongs to. */
  recordOf?(thread: Thread): string | undefined;
}

export type Decided = ReviewFact | Fact<typeof noticeRaised, { text: string }>;

export function decide(state: ReviewsState, { limits, order }: Command, time: string): Decided[] {
  if ("sightings" in order) return takeSightings(state, order.logId, order.sightings, time);
  if ("answered" in order) return answered(state, order.answered, order.as);
  if ("stalled" in order) return stalled(state, order.stalled, order.idleSince, time);
  const ask = "accept" in order ? order.accept : "refuse" in order ? order.refuse : order.pass;
  const status = state.requests.get(ask.key)?.status;
  if (status === "settled") return [];
  if ("accept" in order) return status === "accepted" ? [] : [accept(state, ask, limits, time)];
  if ("pass" in order) return status === "passed" ? [] : [passed(ask, order.reason)];
  const posted = recalled(state.refusals.get(nameOf(ask)), time)?.count ?? 0;
  const told =
    Math.max(posted, order.refusalsInThread) < limits.refusalsPerPullRequest &&
    nextTurn(state, "refusals", limits, time) === time;
  return [{ type: reviewRefused, outcome: "FORBIDDEN", data: { ...ask, told } }];
}

function takeSightings(state: ReviewsState, logId: string, sightings: Sighting[], time: string) {
  const from = cursorIn(state.cursor.get("GITHUB"), logId);
  const fresh = sightings.filter(({ position }) => isAfter(position, from));
  const draft = draftOf(state);
  const facts: ReviewFact[] = [];
  for (const { id, sign } of fresh) {
    for (const fact of sign ? takeSign(draft, sign, time) : []) {
      evolve(draft, fact, time);
      facts.push({ ...fact, causationid: id });
    }
  }
  const through = fresh.at(-1)?.position;
  if (through) facts.push({ type: reviewsAdvanced, data: { log_id: logId, through } });
  return facts;
}

function takeSign(state: ReviewsState, sign: Sign, time: string): ReviewFact[] {
  const known = (key: string) => recalled(state.requests.get(key), time);
  if ("listening" in sign) {
    const parked = (state.parked.get(nameOf(sign.listening)) ?? []).map(known);
    return parked.flatMap((request) =>
      request?.status === "passed" ? requested(request.ask) : [],
    );
  }
  const { ask, declined } = sign;
  const request = known(ask.key);
  const isRepeat = request?.ask.text === ask.text && request.reason !== "withdrawn";
  if (request?.status === "accepted" || (request?.status === "requested" && isRepeat)) return [];
  // An issue may be taken up again, since its labels say whether it is done with.
  if (ask.comment && (request?.status === "settled" || isRepeat)) return [];
  return [declined ? passed(ask, "declined") : requested(ask)];
}

function requested(ask: Ask): ReviewFact {
  return { type: reviewRequested, actor: `github:${ask.login}`, data: ask };
}

function passed(ask: Ask, reason: PassReason): ReviewFact {
  return { type: reviewPassed, data: { ...ask, reason } };
}

/** The first time at which the lane has had fewer than its turns for a whole tick. */
function nextTurn(state: ReviewsState, lane: Lane, { perTick }: Limits, time: string): string {
  const inTheWay = state.turns.get(lane)?.at(-perTick);
  return later(time, inTheWay && after(inTheWay, tickMs[lane]));
}

function accept(state: ReviewsState, ask: Ask, limits: Limits, time: string): ReviewFact {
  const message = ask.comment ? `github:${ask.key}` : `github:${ask.key}@${time}`;
  const task = taskIdOf(message);
  const start_at = nextTurn(state, laneOf(ask), limits, time);
  const data = { ...ask, message, task, start_at };
  const onbehalfof = `github:${ask.login}`;
  return { type: reviewAccepted, outcome: "accepted", onbehalfof, correlationid: task, data };
}

function answered(state: ReviewsState, task: string, as: Ending): Decided[] {
  const request = state.requests.get(state.tasks.get(task) ?? "");
  if (!request || request.status === "settled" || request.accepted?.task !== task) return [];
  const fact: Decided = { type: reviewAnswered, data: { ...request.ask, task, as } };
  if (as !== "escalated") return [fact];
  return [fact, alert(request.ask, "the agent could not resolve it. Its report is on the issue")];
}

function stalled(state: ReviewsState, issue: Thread, idleSince: string, time: string): Decided[] {
  if (recalled(state.stalled.get(nameOf(issue)), time)?.idleSince === idleSince) return [];
  return [
    { type: issueStalled, data: { ...issue, idle_since: idleSince } },
    alert(issue, `it is marked as in progress, and nothing has happened since ${idleSince}`),
  ];
}

function alert(issue: Thread, why: string): Decided {
  return { type: noticeRaised, data: { text: `Issue ${nameOf(issue)} needs a person: ${why}.` } };
}
