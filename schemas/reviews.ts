import type { Fact, Position } from "./envelope.ts";

export const reviewsAdvanced = "fleetlog.review.advanced.v1";
export const reviewRequested = "fleetlog.review.requested.v1";
export const reviewAccepted = "fleetlog.review.accepted.v1";
export const reviewRefused = "fleetlog.review.refused.v1";
export const reviewPassed = "fleetlog.review.passed.v1";
export const reviewAnswered = "fleetlog.review.answered.v1";
export const issueStalled = "fleetlog.review.stalled.v1";

/** A pull request or an issue. */
export interface Thread {
  repository: string;
  number: number;
}

/** Something on GitHub that may be asking for the agent: a comment, or else the issue itself. */
export interface Ask extends Thread {
  /** The comment's node id, or `OWNER/NAME#NUMBER`. */
  key: string;
  comment?: { kind: "conversation" | "inline" | "review"; id: number };
  /** Who wrote the comment or the issue. */
  login: string;
  /** What made it worth a look: the comment's request, or the issue's labels. */
  text: string;
}

/** Why no task was started, and nothing said. */
export type PassReason =
  | "declined"
  | "withdrawn"
  | "not-ours"
  | "closed"
  | "excluded"
  | "no-write-access"
  | "thread-too-long"
  | "already-answered";

export type ReviewFact =
  | Fact<typeof reviewsAdvanced, { log_id: string; through: Position }>
  | Fact<typeof reviewRequested, Ask>
  | Fact<typeof reviewAccepted, Ask & Acceptance>
  | Fact<typeof reviewRefused, Ask & { told: boolean }>
  | Fact<typeof reviewPassed, Ask & { reason: PassReason }>
  | Fact<typeof reviewAnswered, Ask & { task: string; as: Ending }>
  | Fact<typeof issueStalled, Thread & { idle_since: string }>;

export interface Acceptance {
  /** The id of the gateway's message, from which the task's is made. */
  message: string;
  task: string;
  /** Later than the event when the request waits for its turn. */
  start_at: string;
}

export type Ending = "answered" | "failed" | "resolved" | "escalated";
