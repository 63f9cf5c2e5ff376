import parseDuration from "parse-duration";
import { z } from "zod";

// Times in events and state are ISO 8601 in UTC with milliseconds, so they compare as text.

export function after(time: string, ms: number): string {
  return new Date(Date.parse(time) + ms).toISOString();
}

export function elapsedMs(from: string, to: string): number {
  return Date.parse(to) - Date.parse(from);
}

export function later(time: string, other: string | undefined): string {
  return other !== undefined && other > time ? other : time;
}

const maxDurationMs = 100 * 365 * 86_400_000;

export function durationMs(text: string): number {
  return Math.round(parseDuration(text) ?? 0);
}

const durationRule = "expected a duration with its unit, such as 300s, 90m, 168h or 7d";

export const Duration = z
  .string(durationRule)
  .regex(/^(\d{1,12}(\.\d{1,3})?(ms|s|m|h|d)){1,5}$/, { error: durationRule, abort: true })
  .refine((text) => durationMs(text) > 0, "must be longer than zero")
  .refine((text) => durationMs(text) <= maxDurationMs, "must be at most 100 years");
