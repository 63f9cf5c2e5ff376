import { nuid } from "nats";
import type { Fact, Origin, Stored, StreamName } from "../schemas/envelope.ts";
import { FleetlogError } from "../schemas/errors.ts";
import { later } from "../schemas/time.ts";
import { stamp } from "./commit.ts";
import { maxCommitBytes } from "./definitions.ts";
import { draftOf, type Tables } from "./state.ts";

export interface Decision<F, Result> {
  facts: F[];
  result: Result;
}

/** A kind of aggregate. Each one of the kind owns the subject `<prefix>.<its name>`. */
export interface AggregateKind<State extends Tables<State>, Command, F extends Fact, Result> {
  /** Names the kind's snapshots, and is the source of its events. */
  name: string;
  stream: StreamName;
  prefix: string;
  /** Raise it whenever the state's shape or meaning changes: older snapshots are then ignored. */
  stateVersion: number;
  initial(): State;
  /** Pure. `time` is the commit's, and never earlier than the last one's. */
  decide(state: State, command: Command, time: string): Decision<F, Result>;
  /** Pure but for setting rows of `state`. */
  evolve(state: State, event: Stored<F>, sequence: number): void;
  /** Drops rows that no decision at or after `time` depends on. */
  compact?(state: State, time: string): void;
}

export interface Request<Command> {
  command: Command;
  origin: Origin;
  /** The time of the event that caused it, if one did. */
  notBefore?: string;
}

export interface Plan<F extends Fact, Result> {
  id: string;
  events: Stored<F>[];
  encoded: string[];
  /** For as many of the requests, from the first, as fit in one commit. */
  results: (Result | Error)[];
}

/** Decides requests in order, each on the outcome of those before it. `state` is left unchanged. */
export function planCommit<State extends Tables<State>, Command, F extends Fact, Result>(
  kind: AggregateKind<State, Command, F, Result>,
  { state, time: lastTime }: { state: State; time: string },
  requests: readonly Request<Command>[],
): Plan<F, Result> {
  const plan: Plan<F, Result> = { id: nuid.next(), events: [], encoded: [], results: [] };
  const draft = draftOf(state);
  const source = `fleetlog/${kind.name}`;
  let time = later(new Date().toISOString(), lastTime);
  for (const { notBefore } of requests) time = later(time, notBefore);
  let bytes = 0;
  for (const { command, origin } of requests) {
    try {
      const { facts, result } = kind.decide(draft, command, time);
      const events = facts.map((fact, index) =>
        stamp(fact, origin, `${plan.id}-${plan.events.length + index}`, source, time),
      );
      const encoded = events.map((event) => JSON.stringify(event));
      for (const json of encoded) bytes += Buffer.byteLength(json) + 1;
      if (bytes > maxCommitBytes) {
        if (plan.events.length > 0) break;
        throw new FleetlogError("TOO_LARGE", "the request's events do not fit in one commit");
      }
      // Only the requests after this one look at the draft.
      if (plan.results.length < requests.length - 1) {
        for (const event of events) kind.evolve(draft, event, Number.POSITIVE_INFINITY);
      }
      plan.events.push(...events);
      plan.encoded.push(...encoded);
      plan.results.push(result);
    } catch (error) {
      // The draft may be half changed, so the rest wait for the next commit.
      plan.results.push(error instanceof Error ? error : new Error(String(error)));
      break;
    }
  }
  return plan;
}
