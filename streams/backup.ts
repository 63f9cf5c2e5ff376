import { type Envelope, type StreamName, streamNames } from "../schemas/envelope.ts";
import type { ExportHeader } from "../schemas/exports.ts";
import { bufferOf, type Commit } from "./commit.ts";
import { indexStore } from "./definitions.ts";
import type { Carried } from "./export-file.ts";
import { unavailable } from "./failures.ts";
import type { Log } from "./log.ts";
import { headOf } from "./lookups.ts";
import { currentMasks } from "./masks.ts";
import { payloadJson, payloadsOf } from "./payloads.ts";
import { readMessages } from "./pull.ts";
import { readCommits } from "./read.ts";

export type Cut = ExportHeader["streams"];

/** Where the log ends. DECISIONS comes first, so that it has decided on no input beyond the cut. */
export async function cutOf(log: Log): Promise<Cut> {
  const cut: Partial<Cut> = {};
  for (const stream of new Set(["DECISIONS", ...streamNames] as const)) {
    const { logId: log_id, first, last } = await headOf(log, stream);
    cut[stream] = { log_id, first, last };
  }
  await currentMasks(log);
  return cut as Cut;
}

/** Which events of a commit to keep. Without one, commits are kept as they are, and not decoded. */
export type Choice = (event: Envelope, commit: Commit, index: number) => boolean;

function chosen(commit: Commit, choice?: Choice): Carried | undefined {
  const { stream, sequence, subject, id } = commit;
  const item = { stream, sequence, subject, commit: id };
  if (!choice) return [item, commit.body];
  const events = commit.decode();
  const indexes = events.flatMap((event, index) =>
    !(event instanceof Error) && choice(event, commit, index) ? [index] : [],
  );
  if (indexes.length === 0) return undefined;
  if (indexes.length === events.length) return [item, commit.body];
  const kept = indexes.map((index) => events[index]);
  return [{ ...item, indexes }, Buffer.from(JSON.stringify(kept))];
}

/** The commits, each after the payloads that it names. */
export async function* carrying(log: Log, commits: Commit[], choice?: Choice) {
  let batch: Carried[] = [];
  for (const commit of commits) {
    const carried = chosen(commit, choice);
    if (!carried) continue;
    if (carried[1].includes('"dataref"')) {
      for await (const { reference, json } of payloadsOf(log, carried[1])) {
        yield [...batch, [{ payload: reference }, json] satisfies Carried];
        batch = [];
      }
    }
    batch.push(carried);
  }
  yield batch;
}

async function* indexEntries(log: Log, signal: AbortSignal): AsyncGenerator<Carried[]> {
  const entryOf = ({ subject, data }: { subject: string; data: Uint8Array }): Carried => [
    { index: subject },
    bufferOf(data),
  ];
  // An entry that is put again moves to the end, so the end is looked up until it stands still.
  for (let after = 0; !signal.aborted;) {
    const { state } = await log.session.manager.streams.info(indexStore.name).catch((error) => {
      throw unavailable(error);
    });
    if (state.last_seq <= after) return;
    const range = { after, until: state.last_seq, signal };
    for await (const { items } of readMessages(log, indexStore.name, range, entryOf)) {
      for (const [, body] of items.filter(([, body]) => body.includes('{"dataref"'))) {
        const { dataref: payload } = JSON.parse(body.toString());
        const json = payload && (await payloadJson(log, payload));
        if (json) yield [[{ payload }, json]];
      }
      yield items;
    }
    after = state.last_seq;
  }
}

/** All that a restore needs. Snapshots are left out: they are made again. */
export async function* wholeLog(log: Log, cut: Cut, signal: AbortSignal) {
  yield* indexEntries(log, signal);
  for (const stream of streamNames) yield* partOf(log, stream, { until: cut[stream].last, signal });
}

export async function* partOf(
  log: Log,
  stream: StreamName,
  range: { sinceMs?: number; until: number; signal: AbortSignal },
  choice?: Choice,
): AsyncGenerator<Carried[]> {
  for await (const { items } of readCommits(log, stream, range))
    yield* carrying(log, items, choice);
  // A reader that is told to stop ends as if it had finished, and no checksum may follow that.
  range.signal.throwIfAborted();
}
