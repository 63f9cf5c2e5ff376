import type { AuditStream } from "../../schemas/audit-streams.ts";
import type { FixRequest, Memory, Report, Tracked } from "../../schemas/audits.ts";
import type { SeenComment, SeenIssue, SeenProposal } from "../../schemas/vcs.ts";

// All that a plan depends on.

export interface Settings {
  repository?: string;
  /** The label of this install, where several share the repository. */
  scope?: string;
  autoPromote: boolean;
}

/** What the log holds for a stream. */
export interface Held {
  stream: AuditStream;
  settings: Settings;
  report: Report;
  findings: readonly Tracked[];
  memory?: Memory;
  requests: readonly FixRequest[];
}

export interface Thread {
  issue: SeenIssue;
  comments: SeenComment[];
  /** False past the comments that can be read, where an answer could go unseen. */
  complete: boolean;
}

export interface Pull extends SeenProposal {
  /** A person closed or reopened it, whatever its labels say. */
  overruled?: boolean;
  /** It has been told that what it was to fix still reproduces. */
  told?: boolean;
}

/** What GitHub holds for a stream. */
export interface Forge {
  ledger?: Thread;
  /** An earlier ledger on which somebody has written a command. */
  former?: Thread;
  /** Newest first. */
  pulls: Pull[];
  /** By login, for the authors of unanswered commands. */
  writers: ReadonlyMap<string, "yes" | "no" | "unknown">;
}

export const emptyForge: Forge = { pulls: [], writers: new Map() };

/** What this attempt to publish has learnt by acting. */
export interface Progress {
  /** Why GitHub or the broker would not open a pull request, by branch. */
  refused: ReadonlyMap<string, string>;
  /** No more is done to pull requests until the next attempt. */
  deferring: boolean;
}

/** A refusal gives its place to the next fix, but not without end. */
export const maxRefusals = 20;

export const noProgress: Progress = { refused: new Map(), deferring: false };
