import type { HistoryEntry } from "../../schemas/record-views.ts";

/** What a client saw of one request. Times are by one monotonic clock. */
export interface Operation {
  /** A write carries it as its evidence, by which it is found in the log. */
  id: string;
  record: string;
  op: "read" | "set" | "claim" | "renew" | "release";
  startMs: number;
  endMs: number;
  /** `refused`: the server said that it stored nothing. */
  outcome: "ok" | "refused" | "unknown";
  error?: string;
  /** The version that a write was told it had made. */
  version?: number;
  /** The fields' versions, as a read or a refusal gave them. */
  saw?: Record<string, number>;
  /** The `plan` that a read gave. */
  plan?: unknown;
}

export type Logged = Pick<
  HistoryEntry,
  | "record"
  | "time"
  | "field"
  | "op"
  | "version"
  | "author"
  | "value"
  | "expected_version"
  | "based_on"
  | "evidence"
  | "expires_at"
>;

export interface Violation {
  rule: string;
  detail: string;
}
