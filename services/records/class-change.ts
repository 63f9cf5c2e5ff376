import {
  ackField,
  type ClassSpec,
  checkpointField,
  type FieldSpec,
  whyNotAllowed,
} from "../../schemas/classes.ts";
import { own } from "../../schemas/json.ts";
import type { ClassDefinition } from "../../schemas/record-events.ts";
import type { FieldState, RecordState } from "./state.ts";

function kindOf({ type }: FieldSpec): string {
  return type === "append" || type === "task" ? type : "value";
}

function whyFieldInvalid(
  field: FieldState,
  before: FieldSpec | undefined,
  next: FieldSpec | undefined,
) {
  if (!next) return "would be removed";
  if (before && kindOf(before) !== kindOf(next)) {
    return `would change from type ${before.type} to ${next.type}`;
  }
  if (next.type === "task") return undefined;
  for (const { value } of field.entries?.flat() ?? [field]) {
    const reason = whyNotAllowed(next, value);
    // Without the value: who may change a class need not be allowed to read its records.
    if (reason) return `holds a value that would not fit: it ${reason}`;
  }
  return undefined;
}

function whyRecordInvalid(record: RecordState, before: ClassSpec, next: ClassSpec) {
  for (const [name, field] of Object.entries(record.fields)) {
    if (name === checkpointField || name === ackField) continue;
    const reason = whyFieldInvalid(field, own(before.fields, name), own(next.fields, name));
    if (reason) return `field ${name} ${reason}`;
  }
  for (const { value } of Object.values(record.checkpoints ?? {})) {
    const lost = Object.keys(value as object).find(
      (name) => !next.checkpoint?.sections.includes(name),
    );
    if (lost) return `checkpoint section ${lost} would be removed`;
  }
  return undefined;
}

/** Why a class cannot be changed like this while these records live, if so. */
export function whyIncompatible(
  current: ClassDefinition,
  next: ClassSpec,
  records: Iterable<[string, RecordState]>,
): string | undefined {
  for (const [id, record] of records) {
    const reason = !record.archived && whyRecordInvalid(record, current.spec, next);
    if (reason) return `the change would invalidate ${current.name}/${id}: ${reason}`;
  }
  return undefined;
}
