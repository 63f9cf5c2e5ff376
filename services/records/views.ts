import {
  ackField,
  type ClassView,
  checkpointField,
  type FieldSpec,
} from "../../schemas/classes.ts";
import { formatPosition, type Position } from "../../schemas/envelope.ts";
import type { ErrorBody } from "../../schemas/errors.ts";
import { parsePremise } from "../../schemas/names.ts";
import {
  type ClassDefinition,
  type HistoryEvent,
  type Refusal,
  recordArchived,
  recordWritten,
} from "../../schemas/record-events.ts";
import type { FieldView, HistoryEntry, RecordView } from "../../schemas/record-views.ts";
import type { Moved } from "../../schemas/writes.ts";
import { ackScope, fieldOfScope } from "./acks.ts";
import type { Rights } from "./rights.ts";
import { type FieldState, fieldOf, type RecordState, type Revision } from "./state.ts";

// Everything that the record API says about a record passes through this file, and so through
// the reader's rights.

function attribution(revision: Revision | undefined, rights: Rights) {
  return {
    version: revision?.version ?? 0,
    author: revision?.author ?? null,
    evidence: rights.visibleEvidence(revision?.evidence),
    time: revision?.time ?? null,
  };
}

function fieldView(spec: FieldSpec, field: FieldState | undefined, rights: Rights): FieldView {
  const view: FieldView = attribution(field, rights);
  if (spec.type === "append") {
    view.entries = (field?.entries?.flat() ?? []).map((entry) =>
      Object.assign(attribution(entry, rights), { value: entry.value }),
    );
  } else if (field?.lease) {
    view.value = { holder: field.author, expires_at: field.lease.expiresAt };
  } else {
    view.value = field?.value ?? null;
  }
  return view;
}

export function recordView(name: string, record: RecordState, rights: Rights): RecordView {
  const view: RecordView = { record: name, fields: {} };
  for (const [field, spec] of Object.entries(rights.spec.fields)) {
    if (rights.mayRead(field)) view.fields[field] = fieldView(spec, fieldOf(record, field), rights);
  }
  for (const [role, saved] of Object.entries(record.checkpoints ?? {})) {
    if (!seesCheckpointOf(rights, [role])) continue;
    view.checkpoints ??= {};
    const sections = saved.value as Record<string, unknown>;
    view.checkpoints[role] = { ...attribution(saved, rights), sections };
  }
  for (const [scope, handled] of Object.entries(record.acks ?? {})) {
    const field = fieldOfScope(scope);
    if (scope !== ackScope(rights.spec, rights.identity, field)) continue;
    if (scope === field && !rights.mayCite(field)) continue;
    const premises = Object.entries(handled).map(([subject, version]) => `${subject}@${version}`);
    view.acks ??= {};
    view.acks[field] = visiblePremises(premises, rights);
  }
  return view;
}

function seesCheckpointOf(rights: Rights, roles: readonly string[] = []): boolean {
  return rights.mayRead(checkpointField) || roles.some((role) => rights.roles.includes(role));
}

function visiblePremises(premises: string[], rights: Rights): string[] {
  if (rights.readsAll) return premises;
  return premises.filter((premise) => rights.mayRead(parsePremise(premise).field));
}

function visibleMoved(moved: Moved[], rights: Rights): Moved[] {
  return moved
    .filter(({ field }) => rights.mayRead(field))
    .map((one) => ({ ...one, current_evidence: rights.visibleEvidence(one.current_evidence) }));
}

export function refusalView(record: string, refusal: Refusal, rights: Rights): ErrorBody {
  const { error, field, ...details } = refusal;
  if (details.moved) details.moved = visibleMoved(details.moved, rights);
  if (details.current_version !== undefined && !rights.mayRead(field)) {
    Object.assign(details, { current_version: null, current_author: null, expires_at: undefined });
  }
  return { error, record, field, ...details };
}

function seesEvent(event: HistoryEvent, rights: Rights): boolean {
  if (event.type === recordArchived || rights.mayRead(event.data.field)) return true;
  if (event.data.field === ackField) return event.actor === rights.identity;
  return (
    event.type === recordWritten &&
    event.data.op === "checkpoint" &&
    seesCheckpointOf(rights, event.data.roles)
  );
}

/** Undefined when the reader may not know of the event. */
export function historyView(
  event: HistoryEvent,
  position: Position,
  rights: Rights,
): HistoryEntry | undefined {
  if (!seesEvent(event, rights)) return undefined;
  const content = event.type === recordArchived ? undefined : event.data;
  const entry: HistoryEntry = {
    position: formatPosition(position),
    id: event.id,
    time: event.time,
    record: event.record,
    field: content?.field ?? null,
    op: content?.op ?? "archive",
    version: content && "version" in content ? content.version : null,
    author: event.actor,
    value: content?.value ?? null,
    expected_version: content?.expected_version,
    based_on: visiblePremises(content?.based_on ?? [], rights),
    evidence: rights.visibleEvidence(content?.evidence),
    outcome: event.outcome ?? "accepted",
  };
  if (content && "expires_at" in content) entry.expires_at = content.expires_at;
  if (content && "refusal" in content && content.refusal?.moved) {
    entry.moved = visibleMoved(content.refusal.moved, rights);
  }
  return entry;
}

/** Without `whole`, only the fields and roles that concern the reader. */
export function classView(definition: ClassDefinition, rights: Rights, whole: boolean): ClassView {
  const { name, namespace, revision, spec } = definition;
  const names = Object.keys(spec.fields);
  const changeable = (task: boolean) =>
    names.filter(
      (field) => rights.mayChange(field) && (spec.fields[field]?.type === "task") === task,
    );
  const your_rights = {
    read: names.filter((field) => rights.mayRead(field)),
    write: changeable(false),
    claim: changeable(true),
  };
  const view = {
    class: name,
    namespace,
    revision,
    your_roles: rights.roles,
    your_rights,
    whole: true,
    spec,
  };
  if (whole || rights.readsAll) return view;
  const concerns = (field: string) => rights.mayRead(field) || rights.mayChange(field);
  const fields = Object.entries(spec.fields).filter(([field]) => concerns(field));
  const roles = Object.entries(spec.roles).filter(([role]) => rights.roles.includes(role));
  const { closesWhen, ...open } = spec.checkpoint ?? { required: [], sections: [] };
  const checkpoint = closesWhen && !concerns(closesWhen.field) ? open : spec.checkpoint;
  const own = { fields: Object.fromEntries(fields), roles: Object.fromEntries(roles), checkpoint };
  return { ...view, whole: false, spec: { ...spec, ...own } };
}
