import { parsePremise } from "../../schemas/names.ts";
import type { HistoryEntry } from "../../schemas/record-views.ts";
import type { Write } from "../../schemas/writes.ts";
import { Deadline } from "../../services/runtime/deadline.ts";
import type { Client } from "../client/client.ts";

export interface Moved {
  /** The field at its new version. */
  to: string;
  /** What the agents did after it. */
  next: HistoryEntry[];
  /** One of them wrote, or acknowledged, on the new version. */
  adapted: boolean;
}

/** Changes a field under running agents, and watches until one has taken that in. */
export async function move(
  client: Client,
  record: string,
  write: Extract<Write, { op: "set" | "append" }>,
  { watchMs, counts }: { watchMs: number; counts(author: string): boolean },
): Promise<Moved> {
  const { field } = write;
  const { record: before, position: after } = await client.read(record);
  const expected_version = before.fields[field]?.version ?? 0;
  const cited = { based_on: [`${field}@${expected_version}`], evidence: "kslate verify --move" };
  const { version } = await client.write(record, { ...write, expected_version, ...cited });
  const moved: Moved = { to: `${field}@${version}`, next: [], adapted: false };
  using deadline = new Deadline(watchMs);
  let begun = false;
  for await (const entry of client.watch(record, {
    after,
    refusals: true,
    signal: deadline.signal,
  })) {
    if (begun && counts(entry.author) && entry.op !== "renew") {
      moved.next.push(entry);
      const premises = entry.outcome === "accepted" ? entry.based_on.map(parsePremise) : [];
      moved.adapted = premises.some(
        (one) => !one.id && one.field === field && one.version >= version,
      );
      if (moved.adapted) break;
    }
    begun ||= entry.field === field && entry.version === version && entry.op === write.op;
  }
  return moved;
}
