import {
  type ArchivedFact,
  type ClassDefinition,
  recordArchived,
  recordWritten,
  type WrittenFact,
} from "../../schemas/record-events.ts";
import { durationMs } from "../../schemas/time.ts";
import type { RecordState } from "./state.ts";

export const systemActor = "fleetlog:records";

export function ttlMs({ spec }: ClassDefinition): number {
  return spec.ttl ? durationMs(spec.ttl.after) : Number.POSITIVE_INFINITY;
}

/** When time alone will next change the record, in milliseconds. */
export function dueAtMs(record: RecordState, ttl: number): number {
  if (record.archived) return 0;
  let due = Date.parse(record.idleSince) + ttl;
  for (const name in record.fields) {
    const lease = record.fields[name]?.lease;
    if (lease) due = Math.min(due, Date.parse(lease.expiresAt));
  }
  return due;
}

const ttls = new WeakMap<ClassDefinition, number>();

/**
 * What time has done to a record: leases that have lapsed, and its TTL. A lapse takes a version,
 * as a release does, which is what makes a write based on the old claim stale.
 */
export function expiries(
  definition: ClassDefinition,
  id: string,
  record: RecordState | undefined,
  time: string,
): (WrittenFact | ArchivedFact)[] {
  if (!record || record.archived) return [];
  const ttl = ttls.get(definition) ?? ttlMs(definition);
  ttls.set(definition, ttl);
  const nowMs = Date.parse(time);
  if (dueAtMs(record, ttl) > nowMs) return [];
  const about = { actor: systemActor, record: `${definition.name}/${id}`, outcome: "accepted" };
  const facts: (WrittenFact | ArchivedFact)[] = [];
  for (const [field, { lease, version }] of Object.entries(record.fields)) {
    if (!lease || lease.expiresAt > time) continue;
    facts.push({
      ...about,
      type: recordWritten,
      data: { field, op: "lapse", version: version + 1 },
    });
  }
  if (Date.parse(record.idleSince) + ttl <= nowMs) {
    facts.push({ ...about, type: recordArchived, data: { idle_since: record.idleSince } });
  }
  return facts;
}
