import type { Pause } from "../schemas/brakes.ts";
import {
  type Effect,
  type EffectFact,
  effectFailed,
  effectLeased,
  effectRequested,
  effectRetried,
  effectSkipped,
  effectSucceeded,
  reactorPaused,
  reactorResumed,
} from "../schemas/effects.ts";
import type { Origin, Stored } from "../schemas/envelope.ts";
import { FleetlogError } from "../schemas/errors.ts";
import { after } from "../schemas/time.ts";
import type { AggregateKind, Decision } from "./aggregate.ts";
import { subjectOf } from "./definitions.ts";
import type { Table } from "./state.ts";

/** Longer than any source redelivers for. */
const rememberMs = 30 * 86_400_000;

export interface Pending {
  effect: Effect;
  origin: Origin;
  record?: string;
  attempt: number;
  /** When it may next be leased: the end of its lease, or of its back-off. */
  dueAt: string;
  leased?: boolean;
  /** Why its last attempt failed. */
  reason?: string;
}

export interface EffectsState {
  pending: Table<Pending>;
  /** The keys waiting for each target, in order. Only the first may be leased. */
  queues: Table<readonly string[]>;
  /** When each finished key finished. */
  finished: Table<string>;
  /** Those of them that were given up, which a person may have tried again. */
  abandoned: Table<Pending>;
  /** Under `reactor`, while nothing may be leased. */
  paused: Table<Pause>;
}

/** What a person can do about a reactor. */
export type Remedy = ({ pause: boolean } | { retry: string } | { skip: string }) & { why?: string };

export type EffectCommand =
  | { remedy: Remedy }
  /** One that is only `observed` is recorded, and never carried out. */
  | { request: Effect; record?: string; observed?: boolean }
  | { lease: string; leaseMs: number }
  | { succeed: string; attempt: number; result: unknown }
  | { fail: string; attempt: number; reason: string; retryMs?: number };

function remedyFacts(state: EffectsState, remedy: Remedy, time: string): EffectFact[] {
  const { why } = remedy;
  if ("pause" in remedy) {
    if (remedy.pause === Boolean(state.paused.get("reactor"))) return [];
    return [{ type: remedy.pause ? reactorPaused : reactorResumed, data: { why } }];
  }
  const key = "retry" in remedy ? remedy.retry : remedy.skip;
  const found = state.pending.get(key) ?? state.abandoned.get(key);
  if (!found) throw new FleetlogError("NOT_FOUND", `no effect ${key} is pending or given up`);
  // It is being tried now, and a second attempt must not run beside that one.
  if ("retry" in remedy && found.leased && found.dueAt > time) return [];
  const type = "retry" in remedy ? effectRetried : effectSkipped;
  return [{ type, record: found.record, data: { key, why } }];
}

/** The result is the attempt that a lease was granted for, and zero otherwise. */
function decide(
  state: EffectsState,
  command: EffectCommand,
  time: string,
): Decision<EffectFact, number> {
  const nothing = { facts: [], result: 0 };
  if ("remedy" in command) return { facts: remedyFacts(state, command.remedy, time), result: 0 };
  if ("request" in command) {
    const { request: data, record } = command;
    const finishedAt = state.finished.get(data.key);
    if (state.pending.get(data.key)) return nothing;
    if (finishedAt && after(finishedAt, rememberMs) > time) return nothing;
    const facts: EffectFact[] = [{ type: effectRequested, record, data }];
    if (command.observed)
      facts.push({ type: effectSkipped, record, data: { key: data.key, why: "observe-only" } });
    return { facts, result: 0 };
  }
  if ("lease" in command) {
    const key = command.lease;
    const pending = state.pending.get(key);
    if (!pending || pending.dueAt > time || state.paused.get("reactor")) return nothing;
    if (state.queues.get(pending.effect.target)?.[0] !== key) return nothing;
    const data = { key, attempt: pending.attempt + 1, expires_at: after(time, command.leaseMs) };
    return { facts: [{ type: effectLeased, record: pending.record, data }], result: data.attempt };
  }
  const { attempt } = command;
  const key = "succeed" in command ? command.succeed : command.fail;
  const pending = state.pending.get(key);
  // The outcome of an attempt that has been taken over is for its successor to report.
  if (pending?.attempt !== attempt) return nothing;
  const { record } = pending;
  if ("succeed" in command) {
    const data = { key, attempt, result: command.result };
    return { facts: [{ type: effectSucceeded, record, outcome: "accepted", data }], result: 0 };
  }
  const retry_at = command.retryMs === undefined ? undefined : after(time, command.retryMs);
  const data = { key, attempt, reason: command.reason, retry_at };
  return { facts: [{ type: effectFailed, record, outcome: "EFFECT_FAILED", data }], result: 0 };
}

function enqueue(state: EffectsState, pending: Pending): void {
  const { key, target } = pending.effect;
  state.pending.set(key, pending);
  state.queues.set(target, [...(state.queues.get(target) ?? []), key]);
}

function finish(state: EffectsState, { key, target }: Effect, time: string): void {
  const rest = state.queues.get(target)?.filter((other) => other !== key) ?? [];
  if (rest.length > 0) state.queues.set(target, rest);
  else state.queues.delete(target);
  state.pending.delete(key);
  state.finished.set(key, time);
}

function evolve(state: EffectsState, event: Stored<EffectFact>): void {
  const { time, actor } = event;
  if (!("key" in event.data)) {
    if (event.type === reactorPaused)
      state.paused.set("reactor", { by: actor, at: time, why: event.data.why });
    else state.paused.delete("reactor");
    return;
  }
  const { key } = event.data;
  const abandoned = state.abandoned.get(key);
  if (abandoned) state.abandoned.delete(key);
  if (event.type === effectRequested) {
    const { data: effect, record, onbehalfof, correlationid, traceparent } = event;
    const origin = { actor, onbehalfof, correlationid, traceparent, causationid: event.id };
    enqueue(state, { effect, origin, record, attempt: 0, dueAt: after(time, effect.delayMs ?? 0) });
  } else if (event.type === effectRetried && abandoned) enqueue(state, abandoned);
  const pending = state.pending.get(key);
  if (!pending || event.type === effectRequested) return;
  if (event.type === effectLeased) {
    const { attempt, expires_at: dueAt } = event.data;
    state.pending.set(key, { ...pending, attempt, dueAt, leased: true });
  } else if (event.type === effectRetried) state.pending.set(key, { ...pending, dueAt: time });
  else if (event.type === effectFailed) {
    const { reason, retry_at } = event.data;
    const failed = { ...pending, reason, leased: false, dueAt: retry_at ?? time };
    state[retry_at ? "pending" : "abandoned"].set(key, failed);
    if (!retry_at) finish(state, pending.effect, time);
  } else finish(state, pending.effect, time);
}

/** One reactor's intents, leases and outcomes. */
export function effectsOf(
  reactor: string,
): AggregateKind<EffectsState, EffectCommand, EffectFact, number> {
  const name = `effects-${reactor}`;
  return {
    name,
    stream: "DECISIONS",
    prefix: subjectOf("DECISIONS", name),
    stateVersion: 2,
    initial: () => ({
      pending: new Map(),
      queues: new Map(),
      finished: new Map(),
      abandoned: new Map(),
      paused: new Map(),
    }),
    decide,
    evolve,
    compact(state, time) {
      for (const [key, finishedAt] of state.finished) {
        if (after(finishedAt, rememberMs) > time) continue;
        state.finished.delete(key);
        state.abandoned.delete(key);
      }
    },
  };
}
