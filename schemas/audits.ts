import { z } from "zod";
import type { noticeRaised } from "./chat.ts";
import type { Fact } from "./envelope.ts";
import { type Finding, FixFile, type Severity } from "./findings.ts";

export const Run = z
  .object({
    audit: z.string(),
    run: z.string(),
    started_at: z.string(),
    expires_at: z.string(),
    repository: z.string().optional().describe("Absent without a GitOps repository."),
    commit: z
      .string()
      .optional()
      .describe("The audited commit: fix files are written against it, and branches cut from it."),
  })
  .meta({ id: "AuditRun" });
export type Run = z.infer<typeof Run>;

export const defaultWaitSeconds = 25;

const manner = {
  dry_run: z.boolean().default(false).describe("Say what would be done, and change nothing."),
  wait_seconds: z
    .number()
    .min(0)
    .max(120)
    .default(defaultWaitSeconds)
    .describe("How long to wait for GitHub to be written. The writing goes on afterwards."),
};

export const FinishRequest = z.strictObject({
  run: z.string().optional().describe("If given, it must be the run in flight."),
  findings: z.unknown().describe("The findings document."),
  files: z.array(FixFile).default([]).describe("The whole content of each manifest fix's file."),
  ...manner,
});

export const RemediateRequest = z.strictObject({
  findings: z.array(z.string().max(100)).min(1).max(100).describe("Finding ids, or `all`."),
  ...manner,
});
export type RemediateRequest = z.infer<typeof RemediateRequest>;

const Publication = z.object({
  publication: z.enum(["dry-run", "chat", "done", "pending", "failed"]),
  problem: z.string().optional().describe("Why it is pending or has failed."),
  url: z.string().optional().describe("The ledger's."),
  actions: z.array(z.string()).describe("What was, or in a dry run would be, done."),
});
export type Publication = z.infer<typeof Publication>;

const Counts = z.object({ critical: z.int(), major: z.int(), minor: z.int() });
const Status = z.enum(["OPEN", "CLEAN", "HELD", "PARTIAL"]);
export type Status = z.infer<typeof Status>;

export const Outcome = Publication.extend({
  audit: z.string(),
  run: z.string().optional(),
  status: Status,
  counts: Counts,
  title: z.string(),
  body: z.string().describe("The ledger's, before this run's pull requests are linked in it."),
  warnings: z.array(z.string()),
}).meta({ id: "AuditOutcome" });
export type Outcome = z.infer<typeof Outcome>;

export const Remediated = Publication.extend({ answers: z.array(z.string()) });
export type Remediated = z.infer<typeof Remediated>;

export const AuditList = z.object({
  audits: z.array(
    z.object({
      audit: z.string(),
      name: z.string(),
      cron: z.string().optional(),
      in_flight: Run.optional(),
      last_run: z
        .object({ at: z.string(), status: Status, counts: Counts, published: z.boolean() })
        .optional(),
      url: z.string().optional(),
    }),
  ),
});
export type AuditList = z.infer<typeof AuditList>;

/**
 * A finding is `seen` by the last run. One that was not is `held` or, after a partial run,
 * `unchecked`, and stays open. The other three end it.
 */
export type Standing = "seen" | "held" | "unchecked" | "resolved" | "declared" | "retired";

export interface Tracked extends Finding {
  id: string;
  standing: Standing;
  /** Why it has that standing. */
  why?: string;
  /** The time of the report that gave it that standing. */
  since: string;
  first_seen: string;
  /** Absent while it is seen, so that an unchanged finding needs no event. */
  last_seen?: string;
  /** Absent where the run had no collector. */
  verdict?: "confirmed" | "needs-triage" | "unconfirmed" | "contradicted";
  collector_severity?: Severity;
  /** The fix file that a kustomization does not list, cut to fit the ledger. */
  unlisted?: string;
}

/** The first few of a list, and the length of the whole. */
export interface Sample<Item> {
  first: Item[];
  total: number;
}

/** What a run found, but for the findings themselves. */
export interface Report {
  run: string;
  started_at: string;
  /** When it was handed in. No two reports of a stream have the same. */
  at: string;
  repository?: string;
  commit?: string;
  scheme: number;
  status: Status;
  counts: Record<Severity, number>;
  clusters: Sample<{ name: string; location: string; project: string; checks: string }>;
  /** Empty where there are too many for the ledger. */
  commands: { cluster: string; check: string; command: string }[];
  gaps: Sample<string>;
  declared: Sample<{ id: string; where: string }>;
}

/** What we believe that we last published in a repository. */
export interface Memory {
  repository: string;
  issue?: number;
  url?: string;
  /** Of the report. */
  at: string;
  /** A digest of the gaps that the thread has been told of. */
  gaps?: string;
  /** The report for which the delta is withheld, and why. */
  withheld?: { at: string; why: "lost" | "scheme" };
}

/** A wish for pull requests that has yet to be carried out. */
export interface FixRequest {
  id: string;
  targets: string[];
  at: string;
  /** Only a comment, from someone with write access, can overrule an earlier close. */
  by: "comment" | "api";
}

export interface Published {
  memory: Memory;
  actions: string[];
  /** What is left for another attempt. */
  unfinished?: string;
  /** Of the requests in the log. One that is `settled` needs no more work. */
  answers: { request: string; lines: string[]; settled: boolean }[];
}

export const runStarted = "fleetlog.audit.started.v1";
export const runAbandoned = "fleetlog.audit.abandoned.v1";
export const reportBegun = "fleetlog.audit.report-begun.v1";
export const findingChanged = "fleetlog.audit.finding.v1";
export const fixChanged = "fleetlog.audit.fix.v1";
export const runFinished = "fleetlog.audit.finished.v1";
export const clusterRetired = "fleetlog.audit.cluster-retired.v1";
export const commandNoticed = "fleetlog.audit.command-noticed.v1";
export const fixRequested = "fleetlog.audit.fix-requested.v1";
export const ledgerOpened = "fleetlog.audit.ledger-opened.v1";
export const ledgerPublished = "fleetlog.audit.published.v1";
export const publishingFailed = "fleetlog.audit.publishing-failed.v1";

type Of<Type extends string, Data> = Fact<Type, { audit: string } & Data>;

/** Findings and fixes count only once a `runFinished` with their `at` follows. */
export type AuditFact =
  | Of<typeof runStarted, Run & { slot?: string }>
  | Of<typeof runAbandoned, { run: string; reason: string }>
  | Of<typeof reportBegun, { run: string; at: string }>
  | Of<typeof findingChanged, { at: string; finding: Tracked }>
  | Of<typeof fixChanged, { at: string; path: string; content: string | null }>
  | Of<typeof runFinished, { report: Report; seed?: Memory }>
  | Of<typeof clusterRetired, { cluster: string }>
  | Of<typeof commandNoticed, { issue: number }>
  | Of<typeof fixRequested, { request: FixRequest }>
  | Of<typeof ledgerOpened, { memory: Memory }>
  | Of<typeof ledgerPublished, Published>
  | Of<typeof publishingFailed, { reason: string; final: boolean }>
  | Fact<typeof noticeRaised, { text: string }>;
