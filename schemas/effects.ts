import type { Fact } from "./envelope.ts";

export const effectRequested = "fleetlog.effect.requested.v1";
export const effectLeased = "fleetlog.effect.leased.v1";
export const effectFailed = "fleetlog.effect.failed.v1";
export const effectSucceeded = "fleetlog.effect.succeeded.v1";
export const effectRetried = "fleetlog.effect.retried.v1";
export const effectSkipped = "fleetlog.effect.skipped.v1";
export const reactorPaused = "fleetlog.reactor.paused.v1";
export const reactorResumed = "fleetlog.reactor.resumed.v1";

/** Something to make true in the outside world. */
export interface Effect<Input = unknown> {
  /** Effects with the same key are one effect, however often they are asked for. */
  key: string;
  /** What is acted on, such as a pull request. Effects on one target run one at a time. */
  target: string;
  input: Input;
  /** How long after its request it is first tried. */
  delayMs?: number;
}

export type EffectFact =
  | Fact<typeof reactorPaused | typeof reactorResumed, { why?: string }>
  | Fact<typeof effectRetried | typeof effectSkipped, { key: string; why?: string }>
  | Fact<typeof effectRequested, Effect>
  | Fact<typeof effectLeased, { key: string; attempt: number; expires_at: string }>
  /** Without `retry_at` the effect has been given up. */
  | Fact<typeof effectFailed, { key: string; attempt: number; reason: string; retry_at?: string }>
  | Fact<typeof effectSucceeded, { key: string; attempt: number; result: unknown }>;
