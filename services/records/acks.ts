import { ackField, type ClassSpec } from "../../schemas/classes.ts";
import { own } from "../../schemas/json.ts";
import type { RecordState } from "./state.ts";

/** Whoever may claim a task shares its acknowledgements. Any other belong to one identity. */
export function ackScope(spec: ClassSpec | undefined, identity: string, field = ackField): string {
  return own(spec?.fields, field)?.type === "task" ? field : `${field} ${identity}`;
}

/** The field that an acknowledgement names, or `ack`, from its scope. */
export function fieldOfScope(scope: string): string {
  return scope.split(" ", 1)[0] ?? ackField;
}

function split(premise: string): [subject: string, version: number] {
  const at = premise.lastIndexOf("@");
  return [premise.slice(0, at), Number(premise.slice(at + 1))];
}

export function isHandled(record: RecordState | undefined, scope: string, premises: string[]) {
  const handled = own(record?.acks, scope);
  return premises
    .map(split)
    .every(([subject, version]) => (own(handled, subject) ?? -1) >= version);
}

export function withHandled(record: RecordState, scope: string, premises: string[]) {
  const handled = { ...own(record.acks, scope), ...Object.fromEntries(premises.map(split)) };
  return { ...record.acks, [scope]: handled };
}
