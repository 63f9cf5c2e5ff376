import { z } from "zod";

function name(pattern: RegExp, rule: string) {
  return z.string().regex(pattern, `expected ${rule}`);
}

const idPattern = "[A-Za-z0-9][\\w.:-]{0,199}";
const fieldPattern = "[A-Za-z][\\w-]{0,62}";

export const ClassName = name(
  /^[a-z0-9][a-z0-9._-]{0,62}$/,
  "up to 63 lower-case letters, digits or . _ - starting with a letter or digit",
);

export const RecordId = name(
  new RegExp(`^${idPattern}$`),
  "up to 200 letters, digits or . _ : - starting with a letter or digit",
);

/** Fields, roles and checkpoint sections. */
export const FieldName = name(
  new RegExp(`^${fieldPattern}$`),
  "up to 63 letters, digits, _ or - starting with a letter",
);

export const PremiseText = name(
  new RegExp(`^(${idPattern}/)?${fieldPattern}@(0|[1-9]\\d{0,14})$`),
  "FIELD@VERSION such as planned_action@1, or ID/FIELD@VERSION for another record of the class",
);

export interface Premise {
  /** Another record of the same class; absent for the record being written. */
  id?: string;
  field: string;
  version: number;
}

/** Splits text that `PremiseText` accepted. */
export function parsePremise(text: string): Premise {
  const slash = text.indexOf("/");
  const at = text.lastIndexOf("@");
  const premise = { field: text.slice(slash + 1, at), version: Number(text.slice(at + 1)) };
  return slash < 0 ? premise : { id: text.slice(0, slash), ...premise };
}

/** Splits `CLASS/ID`. */
export function splitRecord(record: string): { className: string; id: string } {
  const slash = record.indexOf("/");
  return { className: record.slice(0, slash), id: record.slice(slash + 1) };
}
