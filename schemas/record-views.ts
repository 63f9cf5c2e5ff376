import { z } from "zod";
import { Moved } from "./writes.ts";

const attributed = {
  version: z.int(),
  author: z.string().nullable(),
  evidence: z.string().nullable(),
  time: z.string().nullable(),
};

export const EntryView = z.object({ ...attributed, value: z.unknown() });
export type EntryView = z.infer<typeof EntryView>;

/** A field that nobody has written is at version 0. A task's value is its claim, or null. */
export const FieldView = z.object({
  ...attributed,
  value: z.unknown().optional(),
  entries: z.array(EntryView).optional(),
});
export type FieldView = z.infer<typeof FieldView>;

export const CheckpointView = z.object({
  ...attributed,
  sections: z.record(z.string(), z.unknown()),
});
export type CheckpointView = z.infer<typeof CheckpointView>;

export const RecordView = z
  .object({
    record: z.string(),
    fields: z.record(z.string(), FieldView),
    /** The latest checkpoint of each role. */
    checkpoints: z.record(z.string(), CheckpointView).optional(),
    /** The premises that the caller has handled, by the field that its `ack` named. */
    acks: z.record(z.string(), z.array(z.string())).optional(),
  })
  .meta({ id: "Record" });
export type RecordView = z.infer<typeof RecordView>;

/** A record as it once stood. Before its first write, every field is at version 0. */
export const PastRecord = RecordView.extend({
  /** The last event of the record up to then, or null. */
  as_of: z.object({ position: z.string(), time: z.string() }).nullable(),
});
export type PastRecord = z.infer<typeof PastRecord>;

export const RecordPage = z.object({ records: z.array(RecordView), next: z.string().nullable() });
export type RecordPage = z.infer<typeof RecordPage>;

export const HistoryEntry = z
  .object({
    position: z.string(),
    id: z.string(),
    time: z.string(),
    record: z.string(),
    field: z.string().nullable(),
    op: z.string(),
    version: z.int().nullable(),
    author: z.string(),
    value: z.unknown(),
    expected_version: z.int().optional(),
    based_on: z.array(z.string()),
    evidence: z.string().nullable(),
    /** `accepted`, or the code that the write was refused with. */
    outcome: z.string(),
    moved: z.array(Moved).optional(),
    expires_at: z.string().optional(),
  })
  .meta({ id: "HistoryEntry" });
export type HistoryEntry = z.infer<typeof HistoryEntry>;

export const HistoryPage = z.object({
  record: z.string(),
  history: z.array(HistoryEntry),
  next: z.string().nullable(),
});
export type HistoryPage = z.infer<typeof HistoryPage>;

/** The header that says how far into the log a read or a new watch has seen. */
export const positionHeader = "fleetlog-position";
