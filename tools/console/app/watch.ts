import { createParser } from "eventsource-parser";
import type { HistoryEntry } from "../../../schemas/record-views.ts";
import { ApiError, open } from "./api.ts";
import { pause, whenVisible } from "./loading.ts";

/** Three of the server's heartbeats. */
const silenceMs = 30_000;
const gatherMs = 250;

/** A failure of the network is not an `ApiError` once the answer has begun. */
export function willPass(error: unknown): boolean {
  return !(error instanceof ApiError) || error.isTransient;
}

async function* connection(path: string, after: string, outer: AbortSignal) {
  const ended = new AbortController();
  const end = () => ended.abort();
  outer.addEventListener("abort", end, ended);
  document.addEventListener("visibilitychange", end, ended);
  try {
    const { body } = await open({ path, query: { after, refusals: true }, signal: ended.signal });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    const entries: HistoryEntry[] = [];
    const parser = createParser({ onEvent: ({ data }) => entries.push(JSON.parse(data)) });
    while (reader) {
      yield entries.splice(0);
      await pause(gatherMs);
      const silence = setTimeout(end, silenceMs);
      const { done, value } = await reader.read().finally(() => clearTimeout(silence));
      if (done) return;
      parser.feed(value);
    }
  } finally {
    end();
  }
}

/** Changes in batches, each once, through any outage. `live` is false while it is cut off. */
export async function* watch(path: string, start: string, signal: AbortSignal) {
  let after = start;
  while (!signal.aborted) {
    try {
      for await (const changes of connection(path, after, signal)) {
        after = changes.at(-1)?.position ?? after;
        yield { changes, live: true };
      }
    } catch (error) {
      if (!willPass(error)) throw error;
    }
    yield { changes: [], live: false };
    await (document.hidden ? whenVisible() : pause(1000));
  }
}
