import type { Idempotency } from "../../schemas/record-events.ts";
import type { ClassState, Remembered, Strays } from "./state.ts";

// What a class remembers about requests, each kind with its bound.

const dayMs = 86_400_000;
const keysPerCaller = 100_000;

/** Refusals are history up to a burst, and then at a steady rate. A unit is one KiB, or part. */
const refusalBurst = 500;
const refusalsPerSecond = 1;

function ageMs(then: string, now: string): number {
  return Date.parse(now) - Date.parse(then);
}

function isRemembered(state: ClassState, caller: string, entry: Remembered, time: string) {
  const newer = (state.keysUsed.get(caller) ?? 0) - entry.ordinal;
  return newer < keysPerCaller && ageMs(entry.time, time) < dayMs;
}

export function recall(state: ClassState, caller: string, key: string, time: string) {
  const entry = state.remembered.get(`${key}\n${caller}`);
  return entry && isRemembered(state, caller, entry, time) ? entry : undefined;
}

export function remember(state: ClassState, caller: string, request: Idempotency, time: string) {
  const { key, hash, outcome } = request;
  const ordinal = (state.keysUsed.get(caller) ?? 0) + 1;
  state.keysUsed.set(caller, ordinal);
  state.remembered.set(`${key}\n${caller}`, { hash, time, ordinal, outcome });
}

export function refusalsLeft(state: ClassState, caller: string, time: string): number {
  const budget = state.refusalBudgets.get(caller);
  if (!budget) return refusalBurst;
  const regained = (ageMs(budget.time, time) / 1000) * refusalsPerSecond;
  return Math.min(refusalBurst, budget.left + regained);
}

export function spendRefusal(state: ClassState, caller: string, bytes: number, time: string) {
  const left = refusalsLeft(state, caller, time) - Math.ceil(bytes / 1024);
  state.refusalBudgets.set(caller, { left, time });
}

export function straysOf(state: ClassState, id: string, time: string): Strays | undefined {
  const strays = state.strays.get(id);
  return strays && ageMs(strays.time, time) < dayMs ? strays : undefined;
}

export function compact(state: ClassState, time: string): void {
  for (const [name, entry] of state.remembered) {
    const caller = name.slice(name.indexOf("\n") + 1);
    if (!isRemembered(state, caller, entry, time)) state.remembered.delete(name);
  }
  for (const [id] of state.strays) if (!straysOf(state, id, time)) state.strays.delete(id);
  for (const [caller] of state.refusalBudgets) {
    if (refusalsLeft(state, caller, time) === refusalBurst) state.refusalBudgets.delete(caller);
  }
}
