import type { LoggedEvent } from "../../../schemas/envelope.ts";
import { citedEvents } from "./citations.ts";
import { byTime, type EventStore, threadOf } from "./store.ts";

/** Beyond this an incident is not read at all, whatever the filters would leave of it. */
const maxEvents = 200_000;
/** How many links an event may be from the record: a pull request's task's message is three. */
const maxLinks = 6;

export interface Members {
  /** Those that name the record, in order. */
  own: LoggedEvent[];
  all: LoggedEvent[];
  truncated: boolean;
}

/** Gives each value once, however often it comes. */
function firstTimes(): (values: (string | undefined)[]) => string[] {
  const seen = new Set<string>();
  return (values) => values.flatMap((one) => (one && !seen.has(one) && seen.add(one) ? [one] : []));
}

/**
 * An incident's events: those that name its record, what caused them or they cite, and what they
 * led to or share a correlation id or a pull request with. An event of another record is never
 * followed further, and is a member only as a cause.
 */
export async function membersOf(store: EventStore, record: string): Promise<Members> {
  const own = (await store({ by: "record", values: [record], limit: maxEvents })).sort(byTime);
  const members = new Map(own.map((event) => [event.id, event]));
  const [newCauses, newCorrelations, newThreads] = [firstTimes(), firstTimes(), firstTimes()];
  let latest = own;
  for (let links = 0; links < maxLinks && latest.length > 0; links++) {
    const limit = maxEvents - members.size;
    if (limit <= 0) break;
    const ids = newCauses(latest.flatMap((event) => [event.causationid, ...citedEvents(event)]));
    const correlations = newCorrelations(latest.map(({ correlationid }) => correlationid));
    // What an input leads to names the record, if it has to do with it.
    const acts = latest.filter(({ stream }) => stream !== "CLUSTER" && stream !== "GITHUB");
    const [causes, ...related] = await Promise.all([
      store({ by: "id", values: ids.filter((id) => !members.has(id)), limit }),
      store({ by: "correlationid", values: correlations, limit }),
      store({ by: "causationid", values: acts.map(({ id }) => id), limit }),
      store({ by: "thread", values: newThreads(acts.map(threadOf)), limit }),
    ]);
    latest = [];
    for (const event of [...causes, ...related.flat().filter((one) => !one.record)]) {
      if (members.has(event.id)) continue;
      members.set(event.id, event);
      if (!event.record) latest.push(event);
    }
  }
  return { own, all: [...members.values()].sort(byTime), truncated: members.size >= maxEvents };
}
