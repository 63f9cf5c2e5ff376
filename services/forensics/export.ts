import {
  type Envelope,
  formatPosition,
  type Position,
  type StreamName,
  streamNames,
} from "../../schemas/envelope.ts";
import { type ExportHeader, type ExportQuery, exportFormat } from "../../schemas/exports.ts";
import { classDefined } from "../../schemas/record-events.ts";
import {
  type Choice,
  type Cut,
  carrying,
  cutOf,
  getCommit,
  type Log,
  partOf,
  readCommits,
  stampSlackMs,
  wholeLog,
  writeExport,
} from "../../streams/index.ts";
import type { Inquiries } from "./timeline/inquiries.ts";

/** Commits fetched at once. Each may be a megabyte. */
const fetchWidth = 16;

/** Whatever can be refused is, before the first byte. Gives the file in chunks. */
export async function planExport(
  log: Log,
  inquiries: Inquiries,
  query: ExportQuery,
  identity: string,
  signal: AbortSignal,
): Promise<AsyncIterable<Buffer>> {
  const { record, since, until } = query;
  const places = record === undefined ? undefined : await inquiries.placesOf(record);
  const cut = await cutOf(log);
  const isWhole = (record ?? since ?? until) === undefined;
  const instant = (ms?: number) => (ms === undefined ? undefined : new Date(ms).toISOString());
  const header: ExportHeader = {
    format: exportFormat,
    version: 1,
    created_at: new Date().toISOString(),
    created_by: identity,
    part: isWhole ? undefined : { record, since: instant(since), until: instant(until) },
    streams: cut,
  };
  if (isWhole) return writeExport(header, wholeLog(log, cut, signal));
  return writeExport(header, places ? eventsAt(log, places) : range(log, cut, query, signal));
}

async function* eventsAt(log: Log, places: (Position & { stream: StreamName })[]) {
  for (const stream of streamNames) {
    const own = places.filter((place) => place.stream === stream);
    const wanted = new Set(own.map(formatPosition));
    const sequences = [...new Set(own.map(({ sequence }) => sequence))].sort((a, b) => a - b);
    const choice: Choice = (_, { sequence }, index) =>
      wanted.has(formatPosition({ sequence, index }));
    while (sequences.length > 0) {
      const some = sequences.splice(0, fetchWidth).map((one) => getCommit(log, stream, one));
      const unexpired = (await Promise.all(some)).filter((commit) => commit !== undefined);
      yield* carrying(log, unexpired, choice);
    }
  }
}

/** With the classes, and the earlier history of its records, without which they mean nothing. */
async function* range(log: Log, cut: Cut, query: ExportQuery, signal: AbortSignal) {
  const { since = Number.NEGATIVE_INFINITY, until = Number.POSITIVE_INFINITY } = query;
  const sinceMs = query.since === undefined ? undefined : since - stampSlackMs;
  const within = ({ time }: { time: string }) =>
    Date.parse(time) >= since && Date.parse(time) <= until;
  const records = new Set<string | undefined>();
  const note = (event: Envelope) => {
    if (event.record && within(event)) records.add(event.record);
    return within(event);
  };
  for (const stream of streamNames.filter((name) => name !== "RECORDS")) {
    yield* partOf(log, stream, { sinceMs, until: cut[stream].last, signal }, note);
  }
  const all = { until: cut.RECORDS.last, signal };
  for await (const { items } of readCommits(log, "RECORDS", { ...all, sinceMs })) {
    for (const commit of items) {
      for (const event of commit.decode()) if (!(event instanceof Error)) note(event);
    }
  }
  const needed: Choice = ({ type, record, time }) =>
    (type === classDefined || records.has(record)) && Date.parse(time) <= until;
  yield* partOf(log, "RECORDS", all, needed);
}
