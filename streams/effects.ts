import {
  type Effect,
  type EffectFact,
  effectFailed,
  effectLeased,
  effectRequested,
  effectSucceeded,
} from "../schemas/effects.ts";
import type { Origin, Stored } from "../schemas/envelope.ts";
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
}

export interface EffectsState {
  pending: Table<Pending>;
  /** The keys waiting for each target, in order. Only the first may be leased. */
  queues: Table<readonly string[]>;
  /** When each finished key finished. */
  finished: Table<string>;
}

export type EffectCommand =
  | { request: Effect; record?: string }
  | { lease: string; leaseMs: number }
  | { succeed: string; attempt: number; result: unknown }
  | { fail: string; attempt: number; reason: string; retryMs?: number };

/** The result is the attempt that a lease was granted for, and zero otherwise. */
function decide(
  state: EffectsState,
  command: EffectCommand,
  time: string,
): Decision<EffectFact, number> {
  const nothing = { facts: [], result: 0 };
  if ("request" in command) {
    const { request: data, record } = command;
    const finishedAt = state.finished.get(data.key);
    if (state.pending.get(data.key)) return nothing;
    if (finishedAt && after(finishedAt, rememberMs) > time) return nothing;
    return { facts: [{ type: effectRequested, record, data }], result: 0 };
  }
  if ("lease" in command) {
    const key = command.lease;
    const pending = state.pending.get(key);
    if (!pending || pending.dueAt > time) return nothing;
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

function evolve(state: EffectsState, event: Stored<EffectFact>): void {
  const { key } = event.data;
  if (event.type === effectRequested) {
    const { data: effect, record, actor, onbehalfof, correlationid, traceparent } = event;
    const origin = { actor, onbehalfof, correlationid, traceparent, causationid: event.id };
    state.pending.set(key, { effect, origin, record, attempt: 0, dueAt: event.time });
    state.queues.set(effect.target, [...(state.queues.get(effect.target) ?? []), key]);
    return;
  }
  const pending = state.pending.get(key);
  if (!pending) return;
  if (event.type === effectLeased) {
    state.pending.set(key, {
      ...pending,
      attempt: event.data.attempt,
      dueAt: event.data.expires_at,
    });
  } else if (event.type === effectFailed && event.data.retry_at) {
    state.pending.set(key, { ...pending, dueAt: event.data.retry_at });
  } else {
    const { target } = pending.effect;
    const rest = state.queues.get(target)?.slice(1) ?? [];
    if (rest.length > 0) state.queues.set(target, rest);
    else state.queues.delete(target);
    state.pending.delete(key);
    state.finished.set(key, event.time);
  }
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
    stateVersion: 1,
    initial: () => ({ pending: new Map(), queues: new Map(), finished: new Map() }),
    decide,
    evolve,
    compact(state, time) {
      for (const [key, finishedAt] of state.finished) {
        if (after(finishedAt, rememberMs) <= time) state.finished.delete(key);
      }
    },
  };
}
