import { setTimeout as sleep } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import type { HistoryEntry } from "../../schemas/record-views.ts";
import { Deadline } from "../../services/runtime/deadline.ts";
import { ApiError, type Transport } from "./transport.ts";

/** The server sends a heartbeat every ten seconds. */
const silenceMs = 30_000;
const reconnectPauseMs = 250;

export interface WatchOptions {
  /** A position from a read, a list or an earlier entry. Default: now. `"0"`: the beginning. */
  after?: string;
  /** Also refused writes. */
  refusals?: boolean;
  signal?: AbortSignal;
}

/** Every change once and in order. Once it has connected, it resumes for ever. */
export async function* watch(transport: Transport, path: string, options: WatchOptions) {
  const { refusals, signal } = options;
  let { after } = options;
  let connected = after !== undefined;
  while (!signal?.aborted) {
    try {
      using deadline = new Deadline(silenceMs, signal);
      const call = { path, query: { after, refusals }, signal: deadline.signal };
      const response = await transport.open(call);
      connected = true;
      after ??= response.headers.get("fleetlog-position") ?? undefined;
      const entries: HistoryEntry[] = [];
      const parser = createParser({ onEvent: ({ data }) => entries.push(JSON.parse(data)) });
      const decoder = new TextDecoder();
      for await (const chunk of response.body ?? []) {
        deadline.putOff();
        parser.feed(decoder.decode(chunk, { stream: true }));
        for (const entry of entries.splice(0)) {
          after = entry.position;
          yield entry;
        }
      }
    } catch (error) {
      if (signal?.aborted) return;
      const failure = transport.failure(error);
      if (!(connected && failure instanceof ApiError && failure.isTransient)) throw failure;
    }
    await sleep(reconnectPauseMs, undefined, { signal }).catch(() => {});
  }
}
