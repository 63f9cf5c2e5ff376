import { PassThrough, Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { type LoggedEvent, type StreamName, streamNames } from "../../schemas/envelope.ts";
import type { ReplayQuery } from "../../schemas/forensics.ts";
import { splitRecord } from "../../schemas/names.ts";
import {
  type Commit,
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
const eventsPerBatch = 250;
/** At a chosen speed, no silence lasts longer than this. */
const maxPauseMs = 10_000;

type Batches = AsyncIterable<LoggedEvent[]>;

/** The events of one stream that a query wants. */
class Source {
  readonly #seen: LRUCache<string, true> | undefined;
  /** It has come to events that are later than the query's end. */
  #passedEnd = false;

  constructor(
    private readonly log: Log,
    private readonly stream: StreamName,
    private readonly head: number,
    private readonly query: ReplayQuery,
  ) {
    this.#seen = mayRepeat(stream)
      ? new LRUCache({ maxSize: rememberedInputs, sizeCalculation: () => 1 })
      : undefined;
  }

  /** Up to where the stream ended when the replay was asked for. */
  past(signal: AbortSignal) {
    const { since } = this.query;
    const sinceMs = since === undefined ? undefined : since - stampSlackMs;
    return this.#read({ sinceMs, until: this.head, signal });
  }

  future(signal: AbortSignal) {
    return this.#read({ after: this.head, signal });
  }

  async *#read(range: { signal: AbortSignal; after?: number; sinceMs?: number; until?: number }) {
    const { log, stream } = this;
    let events: LoggedEvent[] = [];
    for await (const { items } of readCommits(log, stream, { ...range, filter: this.#filter })) {
      for (const commit of items) {
        this.#take(commit, events);
        if (this.#passedEnd) break;
        if (events.length < eventsPerBatch) continue;
        yield events;
        events = [];
      }
      if (events.length > 0) yield events;
      events = [];
      if (this.#passedEnd) return;
    }
  }

  get #filter(): string | undefined {
    const { subject, record } = this.query;
    if (subject && subject !== ">") return subject.replace(/^\*/, streams[this.stream].prefix);
    if (!record || this.stream !== "RECORDS") return undefined;
    return subjectOf(this.stream, splitRecord(record).className);
  }

  #take(commit: Commit, events: LoggedEvent[]): void {
    const { since, until, record } = this.query;
    const { stream, subject, sequence } = commit;
    for (const [index, event] of commit.decode().entries()) {
      if (event instanceof Error || this.#seen?.has(event.id)) continue;
      this.#seen?.set(event.id, true);
      if (since !== undefined && Date.parse(event.time) < since) continue;
      const lateMs = until === undefined ? 0 : Date.parse(event.time) - until;
      this.#passedEnd ||= lateMs > stampSlackMs;
      if (lateMs > 0 || (record !== undefined && event.record !== record)) continue;
      events.push({ stream, subject, sequence, index, ...event });
    }
  }
}

/** Looked up before the answer starts, so that an outage is an error status. */
export async function sourcesOf(log: Log, query: ReplayQuery): Promise<Source[]> {
  const first = query.subject?.split(".")[0] ?? "*";
  const wanted = streamNames.filter(
    (stream) =>
      (query.stream ?? stream) === stream && ["*", ">", streams[stream].prefix].includes(first),
  );
  return Promise.all(
    wanted.map(async (stream) => new Source(log, stream, (await headOf(log, stream)).last, query)),
  );
}

/** Each stream in its own order, and the streams merged by time. */
async function* byTime(streams: AsyncGenerator<LoggedEvent[], void>[]) {
  /** `rest` is what is left of its batch, last event first. */
  const readers = streams.map((batches) => ({ batches, rest: [] as LoggedEvent[] }));
  const refill = async (reader: (typeof readers)[number]) => {
    reader.rest = (await reader.batches.next()).value?.reverse() ?? [];
  };
  try {
    await Promise.all(readers.map(refill));
    for (let batch: LoggedEvent[] = []; ;) {
      let earliest: (typeof readers)[number] | undefined;
      for (const reader of readers) {
        const time = reader.rest.at(-1)?.time;
        if (time !== undefined && time < (earliest?.rest.at(-1)?.time ?? "~")) earliest = reader;
      }
      if (!earliest) return;
      batch.push(earliest.rest.pop() as LoggedEvent);
      if (earliest.rest.length > 0) continue;
      yield batch;
      batch = [];
      await refill(earliest);
    }
  } finally {
    await Promise.all(streams.map((batches) => batches.return()));
  }
}

function asTheyCome(streams: Batches[]): Batches {
  const merged = new PassThrough({ objectMode: true, highWaterMark: 1 }).setMaxListeners(0);
  for (const batches of streams) {
    const source = Readable.from(batches, { highWaterMark: 1 });
    source.on("error", (error) => merged.destroy(error)).pipe(merged);
    merged.once("close", () => source.destroy());
  }
  return streams.length > 0 ? merged : merged.end();
}

async function* paced(batches: Batches, speed: number, signal: AbortSignal) {
  let last: { timeMs: number; dueMs: number } | undefined;
  for await (const batch of batches) {
    let from = 0;
    for (const [index, { time }] of batch.entries()) {
      const timeMs = Math.max(Date.parse(time), last?.timeMs ?? 0);
      const pauseMs = last ? Math.min(maxPauseMs, (timeMs - last.timeMs) / speed) : 0;
      last = { timeMs, dueMs: (last?.dueMs ?? performance.now()) + pauseMs };
      if (last.dueMs - performance.now() < 1) continue;
      yield batch.slice(from, index);
      from = index;
      await sleep(Math.max(0, last.dueMs - performance.now()), undefined, { signal });
    }
    yield batch.slice(from);
  }
}

/** A large payload is sent as soon as it is loaded, so that only one is in memory. */
async function* withPayloads(log: Log, batch: LoggedEvent[]) {
  let from = 0;
  for (const [index, event] of batch.entries()) {
    if (event.dataref === undefined) continue;
    const whole = await withPayload(log, event);
    yield [...batch.slice(from, index), whole instanceof Error ? event : whole];
    from = index + 1;
  }
  yield from === 0 ? batch : batch.slice(from);
}

/** The chosen events, in batches. */
export async function* replay(
  log: Log,
  sources: Source[],
  { speed, follow, limit = Number.POSITIVE_INFINITY }: ReplayQuery,
  signal: AbortSignal,
) {
  async function* all() {
    const past = byTime(sources.map((source) => source.past(signal)));
    yield* speed === undefined ? past : paced(past, speed, signal);
    if (follow) yield* asTheyCome(sources.map((source) => source.future(signal)));
  }
  let left = limit;
  for await (const batch of all()) {
    yield* withPayloads(log, batch.length > left ? batch.slice(0, left) : batch);
    left -= batch.length;
    if (left <= 0) return;
  }
}
