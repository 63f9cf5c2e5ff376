import type { AuditStream } from "../../schemas/audit-streams.ts";
import type { Outcome, Run } from "../../schemas/audits.ts";
import type { Origin } from "../../schemas/envelope.ts";
import type { CollectorManifest, FixFile } from "../../schemas/findings.ts";

// What the ledger and the collector ask of each other.

export type { Outcome, Run };

export interface Submission {
  audit: string;
  /** If given, it must be the run in flight. */
  run?: string;
  /** A findings document, not yet checked. */
  findings: unknown;
  files: readonly FixFile[];
  /** From the collector's own run. Without it the collector is asked for one. */
  manifest?: CollectorManifest;
  dry_run?: boolean;
  /** How long to wait for the ledger to be written. */
  wait_seconds?: number;
}

export interface Runs {
  /**
   * Throws `RUN_IN_FLIGHT`. The calls that give one `slot`, such as a schedule's time, share one
   * run, and throw `ALREADY_HANDLED` once that has ended.
   */
  start(audit: string, origin: Origin, slot?: string): Promise<Run>;
  /** What a run that started now would audit. */
  audited(origin: Origin): Promise<Pick<Run, "repository" | "commit">>;
  /** Throws `INVALID_FINDINGS` or `BROKER_UNAVAILABLE`, and then the run stays in flight. */
  finish(submission: Submission, origin: Origin): Promise<Outcome>;
  /** Ends the run, if it is still in flight, with nothing published but a notice in chat. */
  abandon(audit: string, run: string, reason: string, origin: Origin): Promise<void>;
}

/** Reads the fleet now, to confirm or contradict a model. Undefined with no cluster to read. */
export type Examine = (
  stream: AuditStream,
  signal: AbortSignal,
) => Promise<CollectorManifest | undefined>;

/** Why the collector leaves a check out. It is no gap in the run, and it resolves no finding. */
export const beyondCollector = "it needs Google's APIs, which the collector does not call";
