import type { ClassSpec } from "../../schemas/classes.ts";
import { splitRecord } from "../../schemas/names.ts";
import {
  type Change,
  classDefined,
  type HistoryEvent,
  isHistoryEvent,
  type RecordEvent,
  recordArchived,
  recordsEvicted,
  recordWritten,
} from "../../schemas/record-events.ts";
import { appended, type Chunked } from "../../streams/index.ts";
import { ackScope, withHandled } from "./acks.ts";
import { remember, spendRefusal, straysOf } from "./memory.ts";
import {
  type ClassState,
  definitionOf,
  evictionsOf,
  type FieldState,
  fieldOf,
  type RecordState,
  sizeOf,
} from "./state.ts";

/** What an entry costs beside its value and evidence. */
const entryOverheadBytes = 128;

export function evolve(state: ClassState, event: RecordEvent, sequence: number): void {
  if (isHistoryEvent(event)) {
    evolveRecord(state, event, sequence);
  } else if (event.type === classDefined) {
    state.definition.set("current", event.data);
  } else if (event.type === recordsEvicted) {
    for (const id of event.data.ids) state.records.delete(id);
    state.counters.set("evictions", evictionsOf(state) + 1);
  }
}

function evolveRecord(state: ClassState, event: HistoryEvent, sequence: number): void {
  const { actor, time } = event;
  const { id } = splitRecord(event.record);
  const record = state.records.get(id);
  const live = record && !record.archived ? record : undefined;
  const commits = including((live ?? straysOf(state, id, time))?.commits ?? [], sequence);
  if (event.type === recordArchived) {
    if (live) state.records.set(id, { ...live, commits, archived: true });
    return;
  }
  if (event.data.idempotency) remember(state, actor, event.data.idempotency, time);
  if (event.type === recordWritten) {
    const changed = withChange(record, event.data, actor, time, definitionOf(state)?.spec);
    changed.commits = commits;
    state.records.set(id, changed);
    if (!record) state.strays.delete(id);
    return;
  }
  spendRefusal(state, actor, sizeOf(event.data), time);
  if (live) state.records.set(id, { ...live, commits });
  else state.strays.set(id, { time, commits });
}

function including(commits: Chunked<number>, sequence: number): Chunked<number> {
  return commits.at(-1)?.at(-1) === sequence ? commits : appended(commits, sequence);
}

/** A new record: this one with an accepted write. */
export function withChange(
  record: RecordState | undefined,
  change: Change,
  author: string,
  time: string,
  spec: ClassSpec | undefined,
): RecordState {
  const { op, field: name, version, evidence, value } = change;
  const fields = { ...record?.fields };
  fields[name] = changedField(fieldOf(record, name), change, author, time);
  const next: RecordState = {
    fields,
    checkpoints: record?.checkpoints,
    acks: record?.acks,
    // A lapse is nobody's activity, so it does not put off the TTL.
    idleSince: op === "lapse" && record ? record.idleSince : time,
    commits: record?.commits ?? [],
  };
  if (op === "ack") {
    next.acks = withHandled(next, ackScope(spec, author, change.scope), change.based_on ?? []);
  } else if (op === "checkpoint") {
    const saved = (change.roles ?? []).map((role) => [
      role,
      { version, author, time, evidence, value },
    ]);
    next.checkpoints = { ...next.checkpoints, ...Object.fromEntries(saved) };
  }
  return next;
}

function changedField(
  before: FieldState | undefined,
  { op, version, evidence, value, lease_seconds = 0, expires_at }: Change,
  author: string,
  time: string,
): FieldState {
  const bytes = sizeOf(value) + sizeOf(evidence) + entryOverheadBytes;
  if (op === "set") return { version, author, time, evidence, bytes, value };
  if (op === "append") {
    const entries = appended(before?.entries ?? [], { version, author, time, evidence, value });
    return { version, author, time, evidence, bytes: (before?.bytes ?? 0) + bytes, entries };
  }
  const lease = expires_at ? { seconds: lease_seconds, expiresAt: expires_at } : undefined;
  if (op === "renew" && before) return { ...before, lease };
  return { version, author, time, evidence, bytes, lease };
}
