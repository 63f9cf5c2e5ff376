import { taskSubmitted } from "../../../schemas/chat.ts";
import { type LoggedEvent, StreamName } from "../../../schemas/envelope.ts";
import { FleetlogError } from "../../../schemas/errors.ts";
import {
  maxTimelineEntries,
  type Step,
  type Why,
  type WhyQuery,
} from "../../../schemas/timeline.ts";
import { Citations, citedEvents, citedRecords } from "./citations.ts";
import { describe } from "./describe.ts";
import { entryOf } from "./entries.ts";
import type { Linker } from "./links.ts";
import { byTime, type EventStore } from "./store.ts";

const maxDepth = 50;
/** How many of the next writes that cite any event are looked through. */
const maxCiting = 2000;
const limit = maxTimelineEntries;

interface Edge {
  from: string;
  to: LoggedEvent | undefined;
  relation: Step["relation"];
}

/** The links between events, read from the store as a walk comes to need them. */
class Graph {
  readonly citations = new Citations();
  readonly #records = new Map<string, LoggedEvent[]>();

  constructor(private readonly store: EventStore) {}

  async find(name: string): Promise<LoggedEvent> {
    const [, stream, sequence, index = "0"] =
      /^([a-z]+):(\d{1,15})(?:\.(\d{1,6}))?$/i.exec(name) ?? [];
    const place = StreamName.safeParse(stream?.toUpperCase()).data;
    const position = { sequence: Number(sequence), index: Number(index), limit };
    const [found] = await this.store(
      place ? { by: "position", stream: place, ...position } : { by: "id", values: [name], limit },
    );
    if (found) return found;
    await this.#readRecords([name.slice(0, name.lastIndexOf("/"))]);
    const write = this.citations.write(name);
    if (write) return write;
    const forms = "an id, STREAM:POSITION or CLASS/ID/FIELD@VERSION";
    throw new FleetlogError("NOT_FOUND", `there is no event ${name}; give ${forms}`);
  }

  /** Afterwards `citations` knows all that these events cite. */
  async read(events: LoggedEvent[]): Promise<void> {
    await this.#readRecords(events.flatMap(citedRecords));
    const ids = events.flatMap((event) => [event.causationid ?? [], citedEvents(event)].flat());
    const values = [...new Set(ids)].filter((id) => !this.citations.event(id));
    this.citations.learn(await this.store({ by: "id", values, limit }));
  }

  /** An input names no record, so the records whose evidence names it must be looked for. */
  async readCiting({ id, time: since, record }: LoggedEvent): Promise<void> {
    const later = record ? [] : await this.store({ by: "citing", since, limit: maxCiting });
    await this.read(later.filter((event) => citedEvents(event).includes(id)));
  }

  async causes(events: LoggedEvent[]): Promise<Edge[]> {
    // What is done for a task names the task, and no event, as its reason.
    const tasks = events.filter(({ causationid }) => !this.citations.event(causationid));
    const submitted = (await this.#correlated(tasks)).filter(({ type }) => type === taskSubmitted);
    const starts = new Map(submitted.map((event) => [event.correlationid, event]));
    return [
      ...events.flatMap((event) => this.#cited(event)),
      ...events.map((event) => edge(event, this.citations.event(event.causationid), "cause")),
      ...tasks.map((event) => edge(event, starts.get(event.correlationid), "task")),
    ];
  }

  async effects(events: LoggedEvent[]): Promise<Edge[]> {
    const wanted = new Map(events.map((event) => [event.id, event]));
    const starts = events.filter(({ type }) => type === taskSubmitted);
    const [caused, correlated] = await Promise.all([
      this.store({ by: "causationid", values: [...wanted.keys()], limit }),
      this.#correlated(starts),
    ]);
    const citing = [...this.#records.values()].flat().flatMap((event) =>
      this.#cited(event)
        .filter(({ to }) => to && wanted.has(to.id))
        .map(({ to, relation }) => edge(to as LoggedEvent, event, relation)),
    );
    const ofTasks = starts.flatMap((start) =>
      correlated
        .filter((one) => one.correlationid === start.correlationid && byTime(one, start) > 0)
        .map((one) => edge(start, one, "task")),
    );
    const direct = caused.map(
      (to): Edge => ({ from: to.causationid ?? "", to, relation: "cause" }),
    );
    return [...citing, ...direct, ...ofTasks];
  }

  #cited(event: LoggedEvent): Edge[] {
    const { premises = [], evidence = [], moved = [] } = this.citations.of(event);
    const edges = (cited: { id: string | null }[], relation: Step["relation"]) =>
      cited.map(({ id }) => edge(event, this.citations.event(id), relation));
    return [
      ...edges(moved, "moved"),
      ...edges(premises, "premise"),
      ...edges(evidence, "evidence"),
    ];
  }

  #correlated(events: LoggedEvent[]): Promise<LoggedEvent[]> {
    const values = [...new Set(events.flatMap(({ correlationid }) => correlationid ?? []))];
    return this.store({ by: "correlationid", values, limit });
  }

  async #readRecords(names: string[]): Promise<void> {
    const values = [...new Set(names)].filter((name) => !this.#records.has(name));
    const events = (await this.store({ by: "record", values, limit })).sort(byTime);
    for (const name of values) this.#records.set(name, []);
    for (const event of events) this.#records.get(event.record ?? "")?.push(event);
    this.citations.learn(events);
  }
}

function edge(from: LoggedEvent, to: Edge["to"], relation: Edge["relation"]): Edge {
  return { from: from.id, to, relation };
}

type Reached = Edge & { to: LoggedEvent };

/** Breadth first, so that each event is reached by its shortest way and a limit cuts the far end. */
async function walk(graph: Graph, root: LoggedEvent, way: "causes" | "effects", steps: number) {
  const seen = new Set([root.id]);
  const reached: Reached[] = [];
  /** Bookkeeping is walked through, and what lies behind it hangs on what lies before it. */
  const standsFor = new Map<string, string>();
  let events = [root];
  for (let depth = 0; depth < maxDepth && events.length > 0; depth++) {
    const edges = await graph[way](events);
    events = [];
    for (const { from: nearest, to, relation } of edges) {
      if (!to || seen.has(to.id)) continue;
      seen.add(to.id);
      events.push(to);
      const from = standsFor.get(nearest) ?? nearest;
      if (describe(to).quiet && relation !== "premise") standsFor.set(to.id, from);
      else if (reached.push({ from, to, relation }) > steps) break;
    }
    graph.citations.learn(events);
    await graph.read(events);
    if (reached.length > steps) break;
  }
  return { reached: reached.slice(0, steps), truncated: events.length > 0 };
}

export async function whyOf(store: EventStore, query: WhyQuery, linker: Linker): Promise<Why> {
  const graph = new Graph(store);
  const event = await graph.find(query.event);
  graph.citations.learn([event]);
  await graph.read([event]);
  const back = await walk(graph, event, "causes", query.limit);
  await graph.readCiting(event);
  const forth = await walk(graph, event, "effects", query.limit);
  const { citations } = graph;
  const shown = (one: LoggedEvent) =>
    entryOf(one, describe(one, citations.event(one.causationid)), citations, linker);
  const tree = (reached: Reached[], parent: string, depth: number): Step[] =>
    reached
      .filter(({ from }) => from === parent)
      .sort((a, b) => byTime(a.to, b.to))
      .flatMap(({ from, to, relation }) => [
        { entry: shown(to), from, relation, depth },
        ...tree(reached, to.id, depth + 1),
      ]);
  const involved = [event, ...back.reached.map(({ to }) => to)];
  const names = involved.flatMap(({ actor, onbehalfof }) => [actor, onbehalfof ?? actor]);
  return {
    entry: shown(event),
    event,
    causes: tree(back.reached, event.id, 1),
    effects: tree(forth.reached, event.id, 1),
    people: [...new Set(names)].filter((name) => /^(user|github):.*(?<!\[bot\])$/.test(name)),
    truncated: back.truncated || forth.truncated,
  };
}
