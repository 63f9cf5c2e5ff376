import { formatPosition, isAfter } from "../../schemas/envelope.ts";
import type { Point } from "../../schemas/forensics.ts";
import { recordWritten } from "../../schemas/record-events.ts";
import type { PastRecord } from "../../schemas/record-views.ts";
import { withChange } from "./evolve.ts";
import type { Placed } from "./history.ts";
import type { Rights } from "./rights.ts";
import type { RecordState } from "./state.ts";
import { historyView, recordView } from "./views.ts";

function isPast({ event, position }: Placed, point: Point): boolean {
  return typeof point === "number" ? Date.parse(event.time) <= point : !isAfter(position, point);
}

/** The record that its history had made by then, with the fields and rights of today's class. */
export function pastView(
  name: string,
  history: readonly Placed[],
  point: Point,
  rights: Rights,
): PastRecord {
  const past = history.filter((placed) => isPast(placed, point));
  let record: RecordState = { fields: {}, idleSince: "", commits: [] };
  for (const { event } of past) {
    if (event.type !== recordWritten) continue;
    record = withChange(record, event.data, event.actor, event.time, rights.spec);
  }
  const last = past.findLast(({ event, position }) => historyView(event, position, rights));
  const as_of = last ? { position: formatPosition(last.position), time: last.event.time } : null;
  return { ...recordView(name, record, rights), as_of };
}
