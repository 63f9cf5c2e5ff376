import { LRUCache } from "lru-cache";
import { type LoggedEvent, type StreamName, streamNames } from "../../schemas/envelope.ts";
import type { ReplayQuery } from "../../schemas/forensics.ts";
import { splitRecord } from "../../schemas/names.ts";
import {
  headOf,
  type Log,
  mayRepeat,
  readCommits,
  stampSlackMs,
  streams,
  subjectOf,
  withPayload,
} from "../../streams/index.ts";

/** A redelivery is left out if the first delivery is among this many before it. */
const rememberedInputs = 500_000;
const eventsPerBatch = 1000;

interface Source {
  stream: StreamName;
  until: number;
}

/** Looked up before the answer starts, so that an outage is an error status. */
export async function sourcesOf(log: Log, query: ReplayQuery): Promise<Source[]> {
  const first = query.subject?.split(".")[0] ?? "*";
  const wanted = streamNames.filter(
    (stream) =>
      (query.stream ?? stream) === stream && ["*", ">", streams[stream].prefix].includes(first),
  );
  return Promise.all(
    wanted.map(async (stream) => ({ stream, until: (await headOf(log, stream)).last })),
  );
}

function filterOf(stream: StreamName, { subject, record }: ReplayQuery): string | undefined {
  if (subject && subject !== ">") return subject.replace(/^\*/, streams[stream].prefix);
  if (record && stream === "RECORDS") return subjectOf(stream, splitRecord(record).className);
  return undefined;
}

async function* eventsOf(
  log: Log,
  { stream, until }: Source,
  query: ReplayQuery,
  signal: AbortSignal,
) {
  const { since = Number.NEGATIVE_INFINITY, until: before = Number.POSITIVE_INFINITY } = query;
  const sinceMs = query.since === undefined ? undefined : since - stampSlackMs;
  const seen = mayRepeat(stream)
    ? new LRUCache<string, true>({ maxSize: rememberedInputs, sizeCalculation: () => 1 })
    : undefined;
  const range = { filter: filterOf(stream, query), sinceMs, until, signal };
  for await (const { items } of readCommits(log, stream, range)) {
    for (const commit of items) {
      const { subject, sequence } = commit;
      const events: LoggedEvent[] = [];
      for (const [index, event] of commit.decode().entries()) {
        if (event instanceof Error || seen?.has(event.id)) continue;
        seen?.set(event.id, true);
        const timeMs = Date.parse(event.time);
        if (timeMs > before + stampSlackMs) return;
        if (timeMs < since || timeMs > before) continue;
        if (query.record !== undefined && event.record !== query.record) continue;
        events.push({ stream, subject, sequence, index, ...event });
      }
      if (events.length > 0) yield events;
    }
  }
}

/** The chosen events in batches: each stream in its own order, and the streams merged by time. */
export async function* replay(
  log: Log,
  sources: Source[],
  query: ReplayQuery,
  signal: AbortSignal,
) {
  const readers = sources.map((source) => ({
    commits: eventsOf(log, source, query, signal),
    /** The rest of its current commit, last event first. */
    rest: [] as LoggedEvent[],
  }));
  const refill = async (reader: (typeof readers)[number]) => {
    reader.rest = (await reader.commits.next()).value?.reverse() ?? [];
  };
  try {
    await Promise.all(readers.map(refill));
    let batch: LoggedEvent[] = [];
    for (let left = query.limit ?? Number.POSITIVE_INFINITY; left > 0; left--) {
      let earliest: (typeof readers)[number] | undefined;
      for (const reader of readers) {
        const time = reader.rest.at(-1)?.time;
        if (time !== undefined && time < (earliest?.rest.at(-1)?.time ?? "~")) earliest = reader;
      }
      const event = earliest?.rest.pop();
      if (!earliest || !event) break;
      const whole = event.dataref === undefined ? event : await withPayload(log, event);
      batch.push(whole instanceof Error ? event : (whole as LoggedEvent));
      const commitEnded = earliest.rest.length === 0;
      if (commitEnded || event.dataref !== undefined || batch.length === eventsPerBatch) {
        yield batch;
        batch = [];
      }
      if (commitEnded) await refill(earliest);
    }
    yield batch;
  } finally {
    await Promise.all(readers.map(({ commits }) => commits.return()));
  }
}
