import { type LoggedEvent, type StreamName, streamNames } from "../../../schemas/envelope.ts";
import { at, textAt } from "./data.ts";

/** Each kind of selection is one index in Postgres, so none depends on the size of the log. */
export type Selection = (
  | { by: "record" | "id" | "correlationid" | "causationid" | "workload"; values: string[] }
  /** What GitHub said of issues and pull requests, each named as `threadOf` does. */
  | { by: "thread"; values: string[] }
  | { by: "position"; stream: StreamName; sequence: number; index: number }
  | { by: "merge" }
  /** Writes whose evidence may name an event. */
  | { by: "citing" }
) & {
  /** From this time, and up to but not including that one. */
  since?: string;
  until?: string;
  limit: number;
  /** Keep the last that fit the limit, not the first. */
  latest?: boolean;
};

/** Where timelines and causes are read from: the read models, or an exported file. */
export type EventStore = (selection: Selection) => Promise<LoggedEvent[]>;

/** By stream: the last commit that counts. */
export type Reach = Record<StreamName, number>;

export function formatReach(reach: Reach): string {
  return streamNames.map((stream) => reach[stream]).join("-");
}

export function parseReach(text: string): Reach {
  const sequences = text.split("-").map(Number);
  return Object.fromEntries(
    streamNames.map((name, place) => [name, sequences[place] ?? 0]),
  ) as Reach;
}

export function upTo(reach: Reach, store: EventStore): EventStore {
  return async (selection) =>
    (await store(selection)).filter(({ stream, sequence }) => sequence <= reach[stream]);
}

/** The same store, and all that it has been found to hold. */
export function recording(store: EventStore): { store: EventStore; found(): LoggedEvent[] } {
  const found = new Map<string, LoggedEvent>();
  return {
    found: () => [...found.values()],
    async store(selection) {
      const events = await store(selection);
      for (const event of events) found.set(`${event.stream} ${event.id}`, event);
      return events;
    },
  };
}

/** Within one millisecond, inputs come before what is decided, and that before what is done. */
const ranks: Reach = { GITHUB: 0, CLUSTER: 1, CHAT: 2, DECISIONS: 3, AUDIT: 4, RECORDS: 5 };

export function byTime(a: LoggedEvent, b: LoggedEvent): number {
  if (a.time !== b.time) return a.time < b.time ? -1 : 1;
  return ranks[a.stream] - ranks[b.stream] || a.sequence - b.sequence || a.index - b.index;
}

/** `owner/name#number`, of the issue or pull request that an event is about. */
export function threadOf({ data }: LoggedEvent): string | undefined {
  const payload = at(data, "payload");
  const repository = at(data, "repository") ?? at(payload, "repository", "full_name");
  const thread = at(data, "proposal") ?? at(payload, "pull_request") ?? at(payload, "issue");
  const number = at(data, "number") ?? at(thread, "number");
  const named = typeof repository === "string" && typeof number === "number";
  return named ? `${repository}#${number}`.toLowerCase() : undefined;
}

function matcherOf(selection: Selection): (event: LoggedEvent) => boolean {
  if (selection.by === "merge") {
    return ({ stream, subject, data }) =>
      stream === "GITHUB" && (subject.endsWith(".push") || at(data, "kind") === "merge");
  }
  if (selection.by === "citing") {
    return ({ stream, data }) =>
      stream === "RECORDS" && textAt(data, "evidence").includes("event ");
  }
  if (selection.by === "position") {
    return ({ stream, sequence, index }) =>
      stream === selection.stream && sequence === selection.sequence && index === selection.index;
  }
  const values = new Set<string | undefined>(selection.values);
  const { by } = selection;
  if (by === "thread") return (event) => event.stream === "GITHUB" && values.has(threadOf(event));
  return (event) => values.has(event[by]);
}

type Batches = Iterable<LoggedEvent[]> | AsyncIterable<LoggedEvent[]>;

/** A store without indexes. An input that was delivered twice counts where it came first. */
export function scanning(read: () => Batches): EventStore {
  return async (selection) => {
    const { since = "", until = "~", limit, latest } = selection;
    const matches = matcherOf(selection);
    const found = new Map<string, LoggedEvent>();
    for await (const batch of read()) {
      for (const event of batch) {
        if (matches(event)) found.getOrInsert(`${event.stream} ${event.id}`, event);
      }
    }
    const events = [...found.values()].filter(({ time }) => time >= since && time < until);
    return latest ? events.sort(byTime).slice(-limit) : events.sort(byTime).slice(0, limit);
  };
}
