import type { HistoryPage } from "../../../../schemas/record-views.ts";
import type { Timeline, TimelineEntry } from "../../../../schemas/timeline.ts";
import { type ApiError, call, failedWith, recordPath } from "../api.ts";
import { pause, whenVisible } from "../loading.ts";
import { watch, willPass } from "../watch.ts";
import { HistoryReader } from "./history.ts";

export const maxEntries = 50_000;

export interface Feed {
  entries: readonly TimelineEntry[];
  live: boolean;
  truncated: boolean;
  /** Why only the record's own writes are shown: the reader's rights, or this failure. */
  writesOnly?: "rights" | ApiError;
}

type Show = (feed: Feed) => void;

/** Records work without Postgres, and without the service that serves the timeline. */
function onlyRecordsWork(error: unknown): error is ApiError {
  const postgres = ["DATABASE_UNAVAILABLE", "PROJECTION_BEHIND", "PROJECTION_DIVERGED"] as const;
  return failedWith(error, ...postgres, "NOT_CONFIGURED", "SERVICE_UNAVAILABLE");
}

async function followTimeline(record: string, signal: AbortSignal, show: Show): Promise<void> {
  const path = `/v1/timeline/${recordPath(record)}`;
  const ask = (more = {}) =>
    call<Timeline>({ path, query: { limit: maxEntries, ...more }, signal, timeoutMs: 45_000 });
  let { entries, cursor, truncated } = await ask();
  let live = true;
  while (!signal.aborted) {
    show({ entries, live, truncated });
    await pause(live ? 250 : 1000);
    await whenVisible();
    try {
      const news: Timeline = await ask({ after: cursor, wait_seconds: live ? 20 : 0 });
      const withdrawn = new Set(news.withdrawn);
      if (news.entries.length + withdrawn.size > 0)
        entries = entries.filter(({ id }) => !withdrawn.has(id));
      for (const entry of news.entries) entries.splice(entry.number, 0, entry);
      ({ cursor, truncated } = news);
      live = true;
    } catch (error) {
      if (onlyRecordsWork(error) || !willPass(error)) throw error;
      live = false;
    }
  }
}

async function followHistory(record: string, signal: AbortSignal, show: Show): Promise<void> {
  const path = `/v1/records/${recordPath(record)}`;
  const reader = new HistoryReader(record);
  let entries: TimelineEntry[] = [];
  let last = "0";
  for (let after: string | null = last; after !== null && entries.length < maxEntries;) {
    const page: HistoryPage = await call({ path: `${path}/history`, query: { after }, signal });
    entries.push(...reader.read(page.history));
    last = page.history.at(-1)?.position ?? last;
    after = page.next;
  }
  show({ entries, live: true, truncated: entries.length >= maxEntries });
  for await (const { changes, live } of watch(`${path}/watch`, last, signal)) {
    if (entries.length >= maxEntries) return show({ entries, live: true, truncated: true });
    if (changes.length > 0) entries = entries.concat(reader.read(changes));
    show({ entries, live, truncated: false });
  }
}

/** The whole timeline where that can be had, and otherwise the history that the reader may see. */
export async function follow(record: string, forensics: boolean, signal: AbortSignal, show: Show) {
  const writesOnly = forensics
    ? await followTimeline(record, signal, show).catch((error) =>
        onlyRecordsWork(error) ? error : Promise.reject(error),
      )
    : "rights";
  if (writesOnly) await followHistory(record, signal, (feed) => show({ ...feed, writesOnly }));
}
