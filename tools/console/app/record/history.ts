import { recordArchived, recordWritten, writeRefused } from "../../../../schemas/record-events.ts";
import type { HistoryEntry } from "../../../../schemas/record-views.ts";
import type { Citation, TimelineEntry } from "../../../../schemas/timeline.ts";

/** Turns a record's history into timeline entries, for who cannot have the timeline itself. */
export class HistoryReader {
  /** The id of the write that made each `FIELD@VERSION`. */
  readonly #writes = new Map<string, string>();

  constructor(private readonly record: string) {}

  /** In order, each once. The timeline leaves out renewals too. */
  read(history: readonly HistoryEntry[]): TimelineEntry[] {
    return history
      .filter(({ op, outcome }) => op !== "renew" || outcome !== "accepted")
      .map((write) => this.#entryOf(write));
  }

  #cite = (text: string): Citation => {
    const [className, ownId] = this.record.split("/");
    const [premise = "", id = ownId] = text.split("/").reverse();
    const made = id === ownId ? this.#writes.get(premise) : undefined;
    return { text, id: made ?? null, record: `${className}/${id}` };
  };

  #entryOf(write: HistoryEntry): TimelineEntry {
    const { id, time, position, record, field, op, version, outcome, value, evidence } = write;
    const failed = outcome !== "accepted";
    const named = evidence?.split(/[^\w@-]+/).filter((word) => this.#writes.has(word)) ?? [];
    const entry: TimelineEntry = {
      ...{ id, time, position, record, outcome, failed },
      type: failed ? writeRefused : field ? recordWritten : recordArchived,
      stream: "RECORDS",
      actor: write.author,
      kind: failed ? "refusal" : "write",
      summary: "archived the record",
      write: field
        ? { field, op, version: version ?? undefined, value, evidence: evidence ?? undefined }
        : undefined,
      premises: write.based_on.map(this.#cite),
      evidence: named.map(this.#cite),
      moved: write.moved?.map((moved) => ({
        ...moved,
        id: moved.record ? null : this.#cite(`${moved.field}@${moved.current_version}`).id,
      })),
    };
    if (version !== null) this.#writes.set(`${field}@${version}`, id);
    return entry;
  }
}
