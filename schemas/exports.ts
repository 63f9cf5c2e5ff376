import { z } from "zod";
import { StreamName } from "./envelope.ts";
import { Moment, RecordName } from "./forensics.ts";
import { keyCreated, keyRevoked, tokenIssued, tokenWithdrawn } from "./keys.ts";
import { classDefined } from "./record-events.ts";

/** An install that holds no other events counts as empty. */
export const seedTypes = [keyCreated, keyRevoked, tokenIssued, tokenWithdrawn, classDefined];

export const ExportQuery = z
  .strictObject({
    record: RecordName.optional(),
    since: Moment.optional(),
    until: Moment.optional(),
  })
  .refine(
    ({ record, since, until }) => record === undefined || (since ?? until) === undefined,
    "give a record or a range of time, not both",
  );
export type ExportQuery = z.output<typeof ExportQuery>;

export const exportFormat = "fleetlog-export";

const Sequence = z.int().min(0);

export const ExportHeader = z.object({
  format: z.literal(exportFormat),
  version: z.literal(1, "a newer fleetlog wrote this file"),
  created_at: z.string(),
  created_by: z.string(),
  /** Absent for the whole log. */
  part: z
    .object({
      record: z.string().optional(),
      since: z.string().optional(),
      until: z.string().optional(),
    })
    .optional(),
  streams: z.record(StreamName, z.object({ log_id: z.string(), first: Sequence, last: Sequence })),
});
export type ExportHeader = z.infer<typeof ExportHeader>;

/** What a line between the header and the checksum says of the bytes that it carries. */
export const ExportItem = z.union([
  z.object({
    stream: StreamName,
    sequence: Sequence,
    subject: z.string().regex(/^\S+$/),
    commit: z.string(),
    /** Where the events stood in their commit, if it had others too. */
    indexes: z.array(Sequence).optional(),
  }),
  /** It comes just before what names it. */
  z.object({ payload: z.string().regex(/^urn:sha256:[0-9a-f]{64}$/) }),
  /** An entry of the index of archived records. */
  z.object({ index: z.string().regex(/^fleetlog\.index\.\S+$/) }),
]);
export type ExportItem = z.infer<typeof ExportItem>;
