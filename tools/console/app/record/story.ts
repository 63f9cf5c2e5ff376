import { recordArchived } from "../../../../schemas/record-events.ts";
import type { TimelineEntry } from "../../../../schemas/timeline.ts";

type WriteEntry = TimelineEntry & { write: NonNullable<TimelineEntry["write"]> };

export type Relation = "premise" | "stale" | "moved" | "evidence" | "cause";

export interface FieldAt {
  name: string;
  /** Its latest writes, oldest first: one, unless the field is a list. */
  writes: WriteEntry[];
  /** Entries of a list that came before those. */
  earlier: number;
}

/** How many of the ascending `places` are at or before `place`. */
function countUpTo(places: readonly number[], place: number): number {
  let [low, high] = [0, places.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((places[middle] ?? 0) <= place) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A timeline, indexed once so that no step of the slider has to walk it. */
export class Story {
  /** In order of first appearance. */
  readonly actors: string[];
  readonly failures: TimelineEntry[];
  readonly archived: boolean;
  readonly #places = new Map<string, number>();
  /** By field: the places of its accepted writes. */
  readonly #fields = new Map<string, number[]>();

  constructor(
    readonly record: string,
    readonly entries: readonly TimelineEntry[],
  ) {
    this.actors = [...new Set(entries.map(({ actor }) => actor))];
    this.failures = entries.filter(({ failed }) => failed);
    this.archived = entries.some((one) => one.type === recordArchived && one.record === record);
    for (const [place, entry] of entries.entries()) {
      this.#places.set(entry.id, place);
      const { write } = entry;
      if (!write || entry.failed || entry.record !== record || write.op === "ack") continue;
      const name = write.op === "checkpoint" ? `checkpoint of ${entry.actor}` : write.field;
      const places = this.#fields.get(name) ?? [];
      this.#fields.set(name, places);
      places.push(place);
    }
  }

  placeOf(id: string): number | undefined {
    return this.#places.get(id);
  }

  entry(id: string | null | undefined): TimelineEntry | undefined {
    return this.entries[this.#places.get(id ?? "") ?? -1];
  }

  /** Every field that is ever written, as it stood after the entry at `place`. */
  fieldsAt(place: number, entriesShown: number): FieldAt[] {
    return Array.from(this.#fields, ([name, places]) => {
      const count = countUpTo(places, place);
      const isList = this.entries[places[0] ?? 0]?.write?.op === "append";
      const first = Math.max(0, count - (isList ? entriesShown : 1));
      const writes = places.slice(first, count).map((at) => this.entries[at] as WriteEntry);
      return { name, writes, earlier: isList ? first : 0 };
    });
  }

  /** The same actor's next accepted write to the field that was refused. */
  retryOf({ id, actor, write }: TimelineEntry): TimelineEntry | undefined {
    const places = this.#fields.get(write?.field ?? "") ?? [];
    const later = places.slice(countUpTo(places, this.placeOf(id) ?? Number.POSITIVE_INFINITY));
    return this.entries[later.find((at) => this.entries[at]?.actor === actor) ?? -1];
  }

  /** The entry that a refused write relied on, for one of the premises that had moved. */
  reliedOn(entry: TimelineEntry, moved: NonNullable<TimelineEntry["moved"]>[number]) {
    const cited = `${moved.field}@${moved.your_version}`;
    const premise = entry.premises?.find(
      ({ text, record }) =>
        text.split("/").at(-1) === cited && record === (moved.record ?? entry.record),
    );
    return this.entry(premise?.id);
  }

  /** What an entry points back at, by id. Of several relations to one entry, the most telling. */
  sourcesOf(entry: TimelineEntry): Map<string, Relation> {
    const sources = new Map<string, Relation>();
    const add = (id: string | null | undefined, relation: Relation) => {
      if (id && this.#places.has(id) && !sources.has(id)) sources.set(id, relation);
    };
    for (const moved of entry.moved ?? []) {
      add(this.reliedOn(entry, moved)?.id, "stale");
      add(moved.id, "moved");
    }
    for (const { id } of entry.premises ?? []) add(id, "premise");
    for (const { id } of entry.evidence ?? []) add(id, "evidence");
    add(entry.cause, "cause");
    return sources;
  }
}
