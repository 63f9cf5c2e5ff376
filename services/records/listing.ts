import sortedBtree from "sorted-btree";
import { FleetlogError } from "../../schemas/errors.ts";
import { own } from "../../schemas/json.ts";
import { splitRecord } from "../../schemas/names.ts";
import { recordArchived, recordWritten } from "../../schemas/record-events.ts";
import type { RecordPage } from "../../schemas/record-views.ts";
import type { Classes } from "./kind.ts";
import type { Rights } from "./rights.ts";
import { type ClassState, fieldOf, type RecordState } from "./state.ts";
import { recordView } from "./views.ts";

const BTree = sortedBtree.default;
type SortedIds = InstanceType<typeof BTree<string, null>>;

export const maxPageBytes = 8 * 1024 * 1024;

export interface ListQuery {
  /** By field: the values, as text, of which it must have one. */
  filters: Record<string, readonly string[]>;
  after?: string;
  limit: number;
}

/** A task is `claimed` or `unclaimed`. Numbers and booleans match as they are written. */
function filterOf(field: string, wanted: readonly string[], rights: Rights) {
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
  return (record: RecordState) => {
    const state = fieldOf(record, field);
    if (spec.type === "task") return wanted.includes(state?.lease ? "claimed" : "unclaimed");
    const value = state?.value;
    return value !== undefined && typeof value !== "object" && wanted.includes(String(value));
  };
}

/** Lists live records by id. A class's ids are put in order when it is first listed. */
export class Listing {
  readonly #ids = new Map<string, SortedIds>();

  constructor(classes: Classes) {
    classes.on("reset", () => this.#ids.clear());
    classes.on("commit", (name, _sequence, events) => {
      const ids = this.#ids.get(name);
      for (const event of ids ? events : []) {
        if (event?.type === recordArchived) ids?.delete(splitRecord(event.record).id);
        if (event?.type !== recordWritten || !event.data.starts) continue;
        ids?.set(splitRecord(event.record).id, null);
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
    for (const id of this.#idsOf(name, state).keys(last)) {
      const record = state.records.get(id);
      if (id === query.after || !record || !filters.every((matches) => matches(record))) continue;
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

  #idsOf(name: string, state: ClassState): SortedIds {
    let ids = this.#ids.get(name);
    if (!ids) {
      ids = new BTree<string, null>(undefined, (a, b) => (a < b ? -1 : a > b ? 1 : 0));
      for (const [id, record] of state.records) if (!record.archived) ids.set(id, null);
      this.#ids.set(name, ids);
    }
    return ids;
  }
}
