import { z } from "zod";
import { checkpointField } from "./classes.ts";
import { JsonValue } from "./json.ts";
import { FieldName, PremiseText } from "./names.ts";
import type { RecordView } from "./record-views.ts";

export const maxWriteBytes = 256 * 1024;
export const maxWritesPerRequest = 100;

const Version = z.int().min(0);
const Premises = z.array(PremiseText).max(256);
const cited = { based_on: Premises.optional(), evidence: z.string().max(4096).nullish() };
const LeaseSeconds = z.number().min(0.1).optional();
const Token = z.int("expected the version that the claim returned").min(0);

export const Write = z
  .discriminatedUnion("op", [
    z.strictObject({
      op: z.literal("set"),
      field: FieldName,
      value: JsonValue,
      expected_version: Version.optional(),
      ...cited,
    }),
    z.strictObject({
      op: z.literal("append"),
      field: FieldName,
      entry: JsonValue,
      expected_version: Version.optional(),
      ...cited,
    }),
    z.strictObject({
      op: z.literal("claim"),
      field: FieldName,
      lease_seconds: LeaseSeconds,
      expected_version: Version.optional(),
      ...cited,
    }),
    z.strictObject({
      op: z.literal("renew"),
      field: FieldName,
      lease_seconds: LeaseSeconds,
      expected_version: Token,
      ...cited,
    }),
    z.strictObject({
      op: z.literal("release"),
      field: FieldName,
      expected_version: Token,
      ...cited,
    }),
    z.strictObject({
      op: z.literal("checkpoint"),
      field: z.literal(checkpointField).optional(),
      sections: z.record(FieldName, JsonValue),
      ...cited,
    }),
    z.strictObject({
      op: z.literal("ack"),
      field: FieldName.optional(),
      ...cited,
      based_on: Premises.min(1),
    }),
  ])
  .meta({ id: "Write" });
export type Write = z.infer<typeof Write>;

export const Writes = z.strictObject({ writes: z.array(Write).min(1).max(maxWritesPerRequest) });

export const Written = z
  .object({
    record: z.string(),
    field: z.string(),
    version: z.int(),
    lease_seconds: z.number().optional(),
    expires_at: z.string().optional(),
  })
  .meta({ id: "Written" });
export type Written = z.infer<typeof Written>;

export const AllWritten = z.object({ record: z.string(), writes: z.array(Written) });
export type AllWritten = z.infer<typeof AllWritten>;

/** A premise that no longer holds. `record` is there when it is about another record. */
export const Moved = z.object({
  record: z.string().optional(),
  field: z.string(),
  your_version: z.int(),
  current_version: z.int(),
  current_author: z.string().nullable(),
  current_evidence: z.string().nullable(),
});
export type Moved = z.infer<typeof Moved>;

/** The checkpoint that the incidents class asks for, and the write that closes the record. */
export function closingWrites({ fields: { status } }: RecordView, note: string): Write[] {
  if (status?.value === "resolved") return [];
  const version = status?.version ?? 0;
  return [
    { op: "checkpoint", sections: { progress: note } },
    {
      op: "set",
      field: "status",
      value: "resolved",
      expected_version: version,
      based_on: [`status@${version}`],
    },
  ];
}
