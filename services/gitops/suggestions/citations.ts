import { LRUCache } from "lru-cache";
import { FleetlogError, hasCode, Refused } from "../../../schemas/errors.ts";
import { own } from "../../../schemas/json.ts";
import type { Grant } from "../../../schemas/keys.ts";
import { parsePremise, splitRecord } from "../../../schemas/names.ts";
import type { RecordView } from "../../../schemas/record-views.ts";
import type { Citation } from "../../../schemas/suggestions.ts";
import type { Moved } from "../../../schemas/writes.ts";
import type { Caller } from "../../runtime/identity.ts";
import type { OwnApi } from "../../runtime/own-api.ts";
import type { Runtime } from "../../runtime/service.ts";

/** The premises that no longer hold, as far as `api` may read. One that it may not is refused. */
export async function movedSince(api: OwnApi, citation: Citation, signal: AbortSignal) {
  const views = new Map<string, RecordView>();
  const moved: Moved[] = [];
  for (const { id, field, version } of citation.based_on.map(parsePremise)) {
    const record = id ? `${splitRecord(citation.record).className}/${id}` : citation.record;
    const view = views.get(record) ?? (await api<RecordView>(`/v1/records/${record}`, { signal }));
    views.set(record, view);
    const current = own(view.fields, field);
    if (!current)
      throw new FleetlogError("FORBIDDEN", `${record} has no ${field} that you may read`);
    if (current.version === version) continue;
    moved.push({
      ...(record !== citation.record && { record }),
      field,
      your_version: version,
      current_version: current.version,
      current_author: current.author,
      current_evidence: current.evidence,
    });
  }
  return moved;
}

/** Checks citations with the caller's own roles, so that a refusal tells nothing hidden. */
export class Citations {
  readonly #readers = new LRUCache<string, OwnApi>({ max: 10_000 });

  constructor(private readonly runtime: Pick<Runtime, "ownApi">) {}

  async assertFresh(caller: Caller, citation: Citation, signal: AbortSignal): Promise<void> {
    const moved = await movedSince(this.#readerFor(caller), citation, signal);
    if (moved.length === 0) return;
    // A refused write's body. What is being written is the suggestion, which has no versions.
    const written = { field: "suggestion", current_version: 0, current_author: null };
    throw new Refused({ error: "STALE_PREMISE", record: citation.record, ...written, moved });
  }

  #readerFor(caller: Caller): OwnApi {
    const identity = caller.task?.asker ?? caller.identity;
    const grants: Grant[] = caller.grants.includes("forensics") ? ["forensics"] : [];
    const key = `${grants} ${identity}`;
    const reader = this.#readers.get(key) ?? this.runtime.ownApi(identity, grants);
    this.#readers.set(key, reader);
    return reader;
  }
}

/** Whether what was cited can never be read again. */
export function isGone(error: unknown): error is FleetlogError {
  return hasCode(error, "RECORD_ARCHIVED", "FORBIDDEN");
}
