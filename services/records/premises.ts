import type { Premise } from "../../schemas/names.ts";
import type { Moved } from "../../schemas/writes.ts";
import { fieldOf, type RecordState } from "./state.ts";

/** The records of a class as one request finds them. */
export interface Surroundings {
  className: string;
  id: string;
  /** The record being written, before the request, and after the request's earlier writes. */
  before: RecordState | undefined;
  now: RecordState | undefined;
  other(id: string): RecordState | undefined;
  isArchived(id: string): boolean;
}

/**
 * The premises that no longer hold. Empty means the writer saw the current record. A request's
 * own earlier writes move nothing: a write may cite the version before them or after them.
 */
export function movedPremises(around: Surroundings, premises: readonly Premise[]): Moved[] {
  const moved: Moved[] = [];
  for (const { id = around.id, field, version } of premises) {
    const own = id === around.id;
    const current = fieldOf(own ? around.before : around.other(id), field);
    if (version === (current?.version ?? 0)) continue;
    if (own && version === fieldOf(around.now, field)?.version) continue;
    moved.push({
      ...(!own && { record: `${around.className}/${id}` }),
      field,
      your_version: version,
      current_version: current?.version ?? 0,
      current_author: current?.author ?? null,
      current_evidence: current?.evidence ?? null,
    });
  }
  return moved;
}
