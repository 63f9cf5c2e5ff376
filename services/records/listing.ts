import { LRUCache } from "lru-cache";
import sortedBtree from "sorted-btree";
import { FleetlogError } from "../../schemas/errors.ts";
import { own } from "../../schemas/json.ts";
import { splitRecord } from "../../schemas/names.ts";
import { type RecordEvent, recordArchived, recordWritten } from "../../schemas/record-events.ts";
import type { RecordPage } from "../../schemas/record-views.ts";
import type { Classes } from "./kind.ts";
import type { Rights } from "./rights.ts";
import { type ClassState, fieldOf, type RecordState } from "./state.ts";
import { recordView } from "./views.ts";

const BTree = sortedBtree.default;
type SortedIds = InstanceType<typeof BTree<string, null>>;

export const maxPageBytes = 8 * 1024 * 1024;

/** For each class. A filter that is too long to keep is looked for again on every page. */
const maxSelections = 32;
const maxKeptFilterLength = 4096;

export interface ListQuery {
  /** By field: the values, as text, of which it must have one. */
  filters: Record<string, readonly string[]>;
  after?: string;
  limit: number;
}

interface Filter {
  field: string;
  isTask: boolean;
  wanted: readonly string[];
}

/** The live records that pass some filters. */
interface Selection {
  filters: Filter[];
  ids: SortedIds;
}

function filterOf(field: string, wanted: readonly string[], rights: Rights): Filter {
  const spec = own(rights.spec.fields, field);
  if (!spec || !rights.mayRead(field)) {
    const { error, message } = rights.denial(field, "read");
    throw new FleetlogError(error, message);
  }
  if (["append", "object", "array"].includes(spec.type)) {
    throw new FleetlogError(
      "INVALID_REQUEST",
      `${field} is of type ${spec.type}, which has no filter`,
    );
  }
  return { field, isTask: spec.type === "task", wanted };
}

/** A task is `claimed` or `unclaimed`. Numbers and booleans match as they are written. */
function isSelected(record: RecordState | undefined, filters: Filter[]): boolean {
  if (!record || record.archived) return false;
  return filters.every(({ field, isTask, wanted }) => {
    const state = fieldOf(record, field);
    if (isTask) return wanted.includes(state?.lease ? "claimed" : "unclaimed");
    const value = state?.value;
    return value !== undefined && typeof value !== "object" && wanted.includes(String(value));
  });
}

function follow({ filters, ids }: Selection, event: RecordEvent, state: ClassState): void {
  if (event.type === recordArchived) ids.delete(splitRecord(event.record).id);
  if (event.type !== recordWritten) return;
  if (!event.data.starts && !filters.some(({ field }) => field === event.data.field)) return;
  const { id } = splitRecord(event.record);
  if (isSelected(state.records.get(id), filters)) ids.set(id, null);
  else ids.delete(id);
}

/**
 * Lists live records by id. The first use of a filter looks through the class. What it selects is
 * then kept current, so that a page costs only what it holds.
 */
export class Listing {
  /** By class, and by filters. */
  readonly #selections = new Map<string, LRUCache<string, Selection>>();

  constructor(classes: Classes) {
    classes.on("reset", () => this.#selections.clear());
    classes.on("commit", (name, _sequence, events) => {
      const kept = this.#selections.get(name);
      const state = kept && classes.peek(name)?.state;
      if (!state) return;
      for (const selection of kept.values()) {
        for (const event of events) if (event) follow(selection, event, state);
      }
    });
  }

  page(name: string, state: ClassState, rights: Rights, query: ListQuery): RecordPage {
    const filters = Object.entries(query.filters).map(([field, values]) =>
      filterOf(field, values, rights),
    );
    const page: RecordPage = { records: [], next: null };
    let bytes = 0;
    let last = query.after ?? "";
    for (const id of this.#idsOf(name, state, filters).keys(last)) {
      const record = state.records.get(id);
      if (id === query.after || !record) continue;
      if (page.records.length === query.limit || bytes > maxPageBytes)
        return { ...page, next: last };
      page.records.push(recordView(`${name}/${id}`, record, rights));
      for (const [field, held] of Object.entries(record.fields)) {
        if (rights.mayRead(field)) bytes += held.bytes;
      }
      last = id;
    }
    return page;
  }

  #idsOf(name: string, state: ClassState, filters: Filter[]): SortedIds {
    const kept = this.#selections.getOrInsertComputed(
      name,
      () => new LRUCache({ max: maxSelections }),
    );
    const key = JSON.stringify(filters);
    const known = kept.get(key);
    if (known) return known.ids;
    const ids = new BTree<string, null>(undefined, (a, b) => (a < b ? -1 : a > b ? 1 : 0));
    for (const [id, record] of state.records) if (isSelected(record, filters)) ids.set(id, null);
    if (key.length <= maxKeptFilterLength) kept.set(key, { filters, ids });
    return ids;
  }
}
