import { z } from "zod";
import { StreamName } from "./envelope.ts";

export const BrakeRequest = z.strictObject({ why: z.string().max(500).optional() }).nullish();

/** Who pulled a brake, when and why. */
const Pause = z.object({ by: z.string(), at: z.string(), why: z.string().optional() });
export type Pause = z.infer<typeof Pause>;

export const ExecutorView = z.object({
  name: z.string(),
  paused: Pause.nullable(),
  waiting: z.int(),
  running: z.int(),
});
export type ExecutorView = z.infer<typeof ExecutorView>;

export const ReactorView = z.object({
  name: z.string(),
  paused: Pause.nullable(),
  /** Commits that it has not looked at yet. */
  unread: z.int(),
  pending: z.int(),
  /** Effects whose last attempt failed, or that it has given up. */
  stuck: z.int(),
});
export type ReactorView = z.infer<typeof ReactorView>;

export const StuckEffect = z.object({
  reactor: z.string(),
  key: z.string(),
  target: z.string(),
  record: z.string().nullable(),
  attempts: z.int(),
  reason: z.string(),
  /** Null once it has been given up. */
  retry_at: z.string().nullable(),
});
export type StuckEffect = z.infer<typeof StuckEffect>;

export const EffectRemedy = z.strictObject({
  key: z.string().min(1).max(2000),
  why: z.string().max(500).optional(),
});

export const parkedSkipped = "fleetlog.parked.skipped.v1";

export const ParkedSkip = z.strictObject({
  stream: StreamName,
  sequence: z.int().min(1),
  index: z.int().min(0),
  why: z.string().max(500).optional(),
});
