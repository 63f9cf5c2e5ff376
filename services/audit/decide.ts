import {
  type AuditFact,
  fixRequested,
  type Run,
  reportBegun,
  runAbandoned,
  runStarted,
} from "../../schemas/audits.ts";
import { noticeRaised } from "../../schemas/chat.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { after, later } from "../../schemas/time.ts";
import type { Decision } from "../../streams/index.ts";
import { type AuditState, headOf, runInFlight, valuesOf } from "./state.ts";

const leaseMs = 2 * 3_600_000;
const maxWaitingRequests = 10;

export type Command =
  | { start: Omit<Run, "started_at" | "expires_at">; slot?: string }
  | { abandon: { audit: string; run: string; reason: string }; notice: string }
  /** Takes the run's report over from any earlier attempt to hand one in. */
  | { begin: { audit: string; run: string } }
  /** A part of the report that was begun `at`. */
  | { report: AuditFact[]; at: string }
  /** What has happened, whatever run is in flight. */
  | { note: AuditFact };

/** For `start` the run, and for the others the time that they took effect at. Or a refusal. */
export type Result = Run | string | FleetlogError;
export type ResultOf<C extends Command> = C extends { start: unknown } ? Run : string;
type Decided = Decision<AuditFact, Result>;

const refuse = (...error: ConstructorParameters<typeof FleetlogError>): Decided => ({
  facts: [],
  result: new FleetlogError(...error),
});

export function runOf({ audit, run, started_at, expires_at, repository, commit }: Run): Run {
  return { audit, run, started_at, expires_at, repository, commit };
}

export function noRunInFlight(audit: string, run?: string): FleetlogError {
  const which = run ? `run ${run} of ${audit} is not` : `no run of ${audit} is`;
  const message = `${which} in flight: it has finished, expired or not been started`;
  return new FleetlogError("NO_RUN_IN_FLIGHT", `${message}. Start one, or make a dry run`);
}

function start(state: AuditState, command: Extract<Command, { start: unknown }>, time: string) {
  const { start: run, slot } = command;
  const other = runInFlight(state, time);
  if (slot && slot === other?.slot) return { facts: [], result: runOf(other) };
  if (slot && slot <= (headOf(state).slot ?? ""))
    return refuse("ALREADY_HANDLED", `${run.audit} has been started for ${slot}`);
  if (other) {
    const message = `run ${other.run} of ${run.audit} is in flight until ${other.expires_at}`;
    return refuse("RUN_IN_FLIGHT", `${message}; finish or abandon it`);
  }
  const started_at = later(time, headOf(state).at);
  const result = { ...run, started_at, expires_at: after(started_at, leaseMs) };
  return { facts: [{ type: runStarted, data: { ...result, slot } }], result } satisfies Decided;
}

export function decide(state: AuditState, command: Command, time: string): Decided {
  if ("start" in command) return start(state, command, time);
  const { run, at: lastAt } = headOf(state);
  if ("abandon" in command) {
    if (run?.run !== command.abandon.run) return { facts: [], result: time };
    const notice: AuditFact = { type: noticeRaised, data: { text: command.notice } };
    return { facts: [{ type: runAbandoned, data: command.abandon }, notice], result: time };
  }
  if ("begin" in command) {
    const { begin } = command;
    if (run?.run !== begin.run || run.expires_at <= time)
      return { facts: [], result: noRunInFlight(begin.audit, begin.run) };
    const at = later(time, after(later(run.started_at, lastAt), 1));
    return { facts: [{ type: reportBegun, data: { ...begin, at } }], result: at };
  }
  if ("report" in command) {
    if (run?.at === command.at) return { facts: command.report, result: time };
    return refuse("NO_RUN_IN_FLIGHT", "the run was ended or finished again meanwhile");
  }
  // A comment has been promised its pull requests, and so is never turned away.
  const isCall = command.note.type === fixRequested && command.note.data.request.by === "api";
  if (isCall && valuesOf(state.requests).length >= maxWaitingRequests)
    return refuse("OVERLOADED", "too many requests for fixes are waiting for GitHub");
  return { facts: [command.note], result: time };
}
