import type { RecordPage, RecordView } from "../../../../schemas/record-views.ts";
import { answerTo, call, failedWith, recordPath } from "../api.ts";
import { pause } from "../loading.ts";
import { watch, willPass } from "../watch.ts";

export const maxListed = 10_000;
/** Past this many changed records, one list is cheaper than a read of each. */
const maxSingleReads = 20;

export interface Listed {
  records: RecordView[];
  live: boolean;
}

async function listAll(className: string, signal: AbortSignal) {
  const path = `/v1/records/${encodeURIComponent(className)}`;
  const records = new Map<string, RecordView>();
  let position: string | null = null;
  let after: string | undefined;
  do {
    const query = { limit: 1000, after };
    const { body, headers } = await answerTo<RecordPage>({ path, query, signal });
    position ??= headers.get("fleetlog-position");
    for (const view of body.records) records.set(view.record, view);
    after = body.next ?? undefined;
  } while (after && records.size < maxListed);
  return { records, position: position ?? "0" };
}

async function reread(records: Map<string, RecordView>, name: string, signal: AbortSignal) {
  try {
    records.set(name, await call({ path: `/v1/records/${recordPath(name)}`, signal }));
  } catch (error) {
    if (!failedWith(error, "NOT_FOUND", "RECORD_ARCHIVED")) throw error;
    records.delete(name);
  }
}

/** A class's live records, straight from the log's own state, as the reader's roles show them. */
export async function followClass(name: string, signal: AbortSignal, show: (it: Listed) => void) {
  let { records, position } = await listAll(name, signal);
  const changed = new Set<string>();
  show({ records: [...records.values()], live: true });
  for await (const news of watch(`/v1/watch/${encodeURIComponent(name)}`, position, signal)) {
    for (const { record } of news.changes) changed.add(record);
    try {
      if (changed.size > maxSingleReads) {
        ({ records } = await listAll(name, signal));
        await pause(1000);
      } else await Promise.all([...changed].map((record) => reread(records, record, signal)));
      changed.clear();
    } catch (error) {
      if (!willPass(error)) throw error;
    }
    show({ records: [...records.values()], live: news.live && changed.size === 0 });
  }
}
