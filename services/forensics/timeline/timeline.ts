import { isMatch } from "matcher";
import { clusterEventSeen } from "../../../schemas/cluster.ts";
import { FleetlogError } from "../../../schemas/errors.ts";
import {
  maxTimelineEntries,
  type Timeline,
  type TimelineEntry,
  type TimelineFilter,
} from "../../../schemas/timeline.ts";
import { Citations, citedRecords } from "./citations.ts";
import { type Context, contextOf, workloadsOf } from "./context.ts";
import { textAt } from "./data.ts";
import { describe } from "./describe.ts";
import type { Description } from "./description.ts";
import { entryOf } from "./entries.ts";
import type { Linker } from "./links.ts";
import { membersOf } from "./members.ts";
import { byTime, type EventStore } from "./store.ts";

export type Story = Omit<Timeline, "current" | "cursor" | "withdrawn">;

type Item = Pick<Context, "event"> & Partial<Context>;

export async function timelineOf(
  store: EventStore,
  record: string,
  filter: TimelineFilter,
  linker: Linker,
): Promise<Story> {
  const { own, all, truncated } = await membersOf(store, record);
  if (own.length === 0) throw new FleetlogError("NOT_FOUND", `no event names the record ${record}`);
  // Not those that an agent merely looked at.
  const telling = all.filter((one) => one.stream !== "AUDIT" && (one.record ?? record) === record);
  const workloads = workloadsOf(telling);
  const others = [...new Set(own.flatMap(citedRecords))].filter((name) => name !== record);
  const [around, cited] = await Promise.all([
    contextOf(store, own, workloads, filter.before),
    store({ by: "record", values: others, limit: maxTimelineEntries }),
  ]);
  const items = new Map<string, Item>(around.map((item) => [item.event.id, item]));
  for (const event of all) items.set(event.id, { event });
  const citations = new Citations();
  citations.learn([...cited, ...all]);
  const described = inCausalOrder(items).map((item) => ({
    ...item,
    description: describe(item.event, citations.event(item.event.causationid)),
  }));
  const [isRepeat, retold] = [repeats(), toldByAnother(described)];
  const entries: Story["entries"] = [];
  for (const item of described) {
    const { event, context, remark, description } = item;
    const repeated = isRepeat(item, description.text) || retold.has(item);
    if (remark) description.text += ` (${remark})`;
    const entry = entryOf(event, description, citations, linker);
    const quiet = repeated || (description.quiet && !entry.failed);
    if ((quiet && !filter.all) || !passes(entry, filter)) continue;
    if (entries.length === filter.limit) return { record, workloads, entries, truncated: true };
    entries.push(Object.assign(entry, { context, number: entries.length }));
  }
  return { record, workloads, entries, truncated };
}

/** By time, except that nothing comes before its cause, which a replica's clock may have it do. */
function inCausalOrder(items: Map<string, Item>): Item[] {
  const ordered: Item[] = [];
  const placed = new Set<Item>();
  for (const item of [...items.values()].sort((a, b) => byTime(a.event, b.event))) {
    const chain: Item[] = [];
    let link: Item | undefined = item;
    for (; link && !placed.has(link); link = items.get(link.event.causationid ?? "")) {
      placed.add(link);
      chain.push(link);
    }
    for (const one of chain.reverse()) ordered.push(one);
  }
  return ordered;
}

/** An event stands for one of each type that yields to it, so that two calls stay two lines. */
function toldByAnother(items: (Item & { description: Description })[]): Set<Item> {
  const told = Map.groupBy(
    items.flatMap(({ description }) => description.tells ?? []),
    (name) => name,
  );
  const yielding = Map.groupBy(
    items.filter(({ description }) => description.yieldsTo),
    ({ event, description }) => `${event.type} ${description.yieldsTo}`,
  );
  const isTold = ({ description }: (typeof items)[number], place: number) =>
    place < (told.get(description.yieldsTo ?? "")?.length ?? 0);
  return new Set(yielding.values().flatMap((alike) => alike.filter(isTold)));
}

/** Kubernetes counts an Event up as it recurs, and GitHub is heard by webhook and by poll. */
function repeats(): (item: Item, text: string) => boolean {
  const seen = new Set<string>();
  return ({ event: { stream, type, data }, context }, text) => {
    if (type !== clusterEventSeen && stream !== "GITHUB") return false;
    const same = stream === "GITHUB" ? text : `${textAt(data, "uid")} ${textAt(data, "message")}`;
    // Its first time in the incident is no repeat of a time before.
    const key = `${context === undefined} ${same}`;
    return seen.has(key) || !seen.add(key);
  };
}

function passes(entry: TimelineEntry, { since, until, actor, kind, failures }: TimelineFilter) {
  if (since !== undefined && Date.parse(entry.time) < since) return false;
  if (until !== undefined && Date.parse(entry.time) > until) return false;
  if ((failures && !entry.failed) || (kind && !kind.includes(entry.kind))) return false;
  if (!actor) return true;
  // `remediator` will do for `apikey:remediator` and `sa:kagent/remediator`.
  const names = [entry.actor, entry.on_behalf_of ?? entry.actor];
  return isMatch([...names, ...names.map((name) => name.split(/[:/]/).at(-1) ?? "")], actor);
}
