import type { Origin } from "../../schemas/envelope.ts";
import type { AuditStream, CollectorManifest, FixFile } from "../../schemas/findings.ts";

// What the ledger and the collector ask of each other.

export interface Run {
  audit: string;
  run: string;
  started_at: string;
  expires_at: string;
  /** Absent without a GitOps repository. */
  repository?: string;
  /** The audited commit: fix files are written against it, and their branches are cut from it. */
  commit?: string;
}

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
}

export interface Outcome {
  audit: string;
  run?: string;
  status: "OPEN" | "CLEAN" | "HELD" | "PARTIAL";
  title: string;
  body: string;
  /** What is, or in a dry run would be, done: a line for each. */
  actions: string[];
}

export interface Runs {
  /**
   * Throws `RUN_IN_FLIGHT`. Of the calls that give one `slot`, such as a schedule's time, only the
   * first on any replica starts a run, and the others throw `ALREADY_HANDLED`.
   */
  start(audit: string, origin: Origin, slot?: string): Promise<Run>;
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
