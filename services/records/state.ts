import { own } from "../../schemas/json.ts";
import type { ClassDefinition, Outcome } from "../../schemas/record-events.ts";
import type { Chunked, Table } from "../../streams/index.ts";

/** One accepted write, as it stands in a record. */
export interface Revision {
  version: number;
  author: string;
  time: string;
  evidence?: string;
  value?: unknown;
}

export interface FieldState extends Revision {
  /** Roughly what the field holds in memory. */
  bytes: number;
  entries?: Chunked<Revision>;
  /** While a task is claimed. The holder is the author, and the fencing token the version. */
  lease?: { seconds: number; expiresAt: string };
}

export interface RecordState {
  /** `checkpoint` and `ack` count their versions here too. */
  fields: Readonly<Record<string, FieldState>>;
  /** By role. */
  checkpoints?: Readonly<Record<string, Revision>>;
  /** By scope: the highest version handled of each premise's field. */
  acks?: Readonly<Record<string, Readonly<Record<string, number>>>>;
  idleSince: string;
  /** The sequences of the commits that hold its history. */
  commits: Chunked<number>;
  /** Frozen, and about to leave memory. */
  archived?: true;
}

/** Refused writes to an id that is not a live record. */
export interface Strays {
  time: string;
  commits: Chunked<number>;
}

export interface Remembered {
  hash: string;
  time: string;
  /** Which of its caller's keys this is, counting from one. */
  ordinal: number;
  outcome: Outcome;
}

/** A class is one aggregate, so that premises and writes anywhere in it are checked together. */
export interface ClassState {
  definition: Table<ClassDefinition>;
  records: Table<RecordState>;
  strays: Table<Strays>;
  /** By caller and idempotency key. */
  remembered: Table<Remembered>;
  /** By caller. */
  keysUsed: Table<number>;
  refusalBudgets: Table<{ left: number; time: string }>;
  counters: Table<number>;
}

export function initialState(): ClassState {
  return {
    definition: new Map(),
    records: new Map(),
    strays: new Map(),
    remembered: new Map(),
    keysUsed: new Map(),
    refusalBudgets: new Map(),
    counters: new Map(),
  };
}

export function definitionOf(state: ClassState): ClassDefinition | undefined {
  return state.definition.get("current");
}

/** How often records have left memory. While it stands still, the archive does too. */
export function evictionsOf(state: ClassState): number {
  return state.counters.get("evictions") ?? 0;
}

export function fieldOf(record: RecordState | undefined, name: string): FieldState | undefined {
  return own(record?.fields, name);
}

export function sizeOf(value: unknown): number {
  if (value === undefined) return 0;
  return typeof value === "string" ? value.length : JSON.stringify(value).length;
}
