import type { ClassSpec } from "./classes.ts";
import type { Fact, Stored } from "./envelope.ts";
import type { ErrorCode } from "./errors.ts";
import type { Moved, Write, Written } from "./writes.ts";

export const classDefined = "fleetlog.class.defined.v1";
export const recordWritten = "fleetlog.record.written.v1";
export const writeRefused = "fleetlog.record.refused.v1";
export const recordArchived = "fleetlog.record.archived.v1";
export const recordsEvicted = "fleetlog.records.evicted.v1";

/** What was asked for. `value` is the value set, the entry appended or the sections saved. */
export interface Content {
  field: string;
  op: Write["op"] | "lapse";
  value?: unknown;
  /** For an ack: the field that it named. */
  scope?: string;
  expected_version?: number;
  based_on?: string[];
  evidence?: string;
}

/** On the last event of a request that came with an idempotency key. */
export interface Idempotency {
  key: string;
  hash: string;
  outcome: Outcome;
}

export type Outcome = { written: Omit<Written, "record">[] } | { refusal: Refusal };

export interface Change extends Content {
  version: number;
  /** On the write that started the record. */
  starts?: true;
  /** For a checkpoint: the roles that it counts for. */
  roles?: string[];
  lease_seconds?: number;
  expires_at?: string;
  idempotency?: Idempotency;
}

/** Why a write was refused, as the writer is told it. */
export interface Refusal {
  error: ErrorCode;
  field: string;
  message?: string;
  your_version?: number;
  current_version?: number | null;
  current_author?: string | null;
  moved?: Moved[];
  expires_at?: string;
  missing?: string[];
}

export interface RefusedContent extends Content {
  /** Absent on a write that was only `ABORTED` by another of its request. */
  refusal?: Refusal;
  idempotency?: Idempotency;
}

export interface ClassDefinition {
  name: string;
  namespace?: string;
  revision: number;
  spec: ClassSpec;
}

type About<F> = F & { record: string };

export type WrittenFact = About<Fact<typeof recordWritten, Change>>;
export type RefusedFact = About<Fact<typeof writeRefused, RefusedContent>>;
export type ArchivedFact = About<Fact<typeof recordArchived, { idle_since: string }>>;

export type RecordFact =
  | Fact<typeof classDefined, ClassDefinition>
  | WrittenFact
  | RefusedFact
  | ArchivedFact
  | Fact<typeof recordsEvicted, { ids: string[] }>;

export type RecordEvent = Stored<RecordFact>;

/** The events that make up a record's history. */
export type HistoryEvent = Stored<WrittenFact | RefusedFact | ArchivedFact>;

export function isHistoryEvent(event: { type: string }): event is HistoryEvent {
  const { type } = event;
  return type === recordWritten || type === writeRefused || type === recordArchived;
}
