import { z } from "zod";
import type { Fact } from "./envelope.ts";

const Slug = z
  .string()
  .regex(
    /^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$/,
    "expected up to 40 lower-case letters, digits or -",
  );

const Slugs = z
  .array(Slug)
  .max(200)
  .refine((slugs) => new Set(slugs).size === slugs.length, "a check is listed twice");

/** What a file may say of a stream. Each property that is there replaces the shipped one. */
const StreamSettings = z
  .strictObject({
    name: z.string().trim().min(1).max(100),
    cron: z.string().trim().max(200),
    runner: z.enum(["collector", "executor"]),
    checks: Slugs,
    without: Slugs,
    declarable: Slugs,
    instructions: z.string().max(8000),
  })
  .partial();

export const AuditStreamsFile = z.strictObject({
  streams: z.record(Slug, StreamSettings).default({}),
});
export type AuditStreamsFile = z.infer<typeof AuditStreamsFile>;

export interface AuditStream {
  id: string;
  name: string;
  /** In UTC. Absent where it runs only on request. */
  cron?: string;
  /** Who does a scheduled run. */
  runner: "collector" | "executor";
  /** The roster. Never empty: a stream without one is off. */
  checks: readonly string[];
  /** The checks that a repository may declare to be intended. */
  declarable: readonly string[];
  /** Added to an executor's task. */
  instructions?: string;
}

/** The streams that are on, by id. */
export type AuditStreams = ReadonlyMap<string, AuditStream>;

/** A slot is one of a schedule's times. The first that the log hears of is not run. */
export const auditScheduled = "fleetlog.audit.scheduled.v1";
export const auditDue = "fleetlog.audit.due.v1";
export type ScheduleFact = Fact<
  typeof auditScheduled | typeof auditDue,
  { audit: string; slot: string }
>;

export const CollectRequest = z.strictObject({
  mode: z
    .enum(["publish", "dry-run", "print"])
    .default("publish")
    .describe("publish is a whole run; dry-run gives the ledger; print gives the findings."),
});
export type CollectMode = z.infer<typeof CollectRequest>["mode"];
