import { splitRecord } from "../../schemas/names.ts";
import {
  classDefined,
  type RecordEvent,
  recordArchived,
  recordWritten,
} from "../../schemas/record-events.ts";
import { classRows, fieldRows, recordRows } from "../../schemas/tables/core.ts";
import { merge, type Projector, type RowChange } from "../../streams/index.ts";

/** Longer text would not fit in the index. The field itself keeps the whole value. */
const maxStatusLength = 256;

export const projectRecords: Projector = (envelope, { stream, sequence, index }) => {
  if (stream !== "RECORDS") return [];
  const event = envelope as RecordEvent;
  if (event.type === classDefined) {
    return [merge(classRows, { class: event.data.name, sequence, index })];
  }
  if (event.type !== recordWritten && event.type !== recordArchived) return [];
  const { record } = event;
  const mergeRecord = (columns: Partial<typeof recordRows.$inferInsert>) =>
    merge(recordRows, { record, class: splitRecord(record).className, ...columns });
  if (event.type === recordArchived) return [mergeRecord({ archived_at: event.time })];
  const { op, field, value, starts } = event.data;
  const changes: RowChange[] = [];
  if (starts) changes.push(mergeRecord({ created_at: event.time }));
  if (op === "set" && field === "status") {
    const status = typeof value === "string" ? value : JSON.stringify(value);
    changes.push(mergeRecord({ status: status.slice(0, maxStatusLength) }));
  }
  if (op !== "ack") changes.push(merge(fieldRows, { record, field, sequence, index }));
  return changes;
};
