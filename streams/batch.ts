import pg from "pg";
import type { Envelope, Position, StreamName } from "../schemas/envelope.ts";
import { messageOf } from "../schemas/errors.ts";
import { eventRows, parkedRows } from "../schemas/tables/core.ts";
import { type Commit, mayRepeat } from "./commit.ts";
import { insert, type RowChange, storableText, writeRows } from "./rows.ts";

export type Place = Position & { stream: StreamName; subject: string };

/** Pure. The rows depend on this event alone, so the order between streams cannot matter. */
export type Projector = (event: Envelope, place: Place) => RowChange[];

type Named = Pick<Envelope, "id" | "type">;

/** An event, ready to be written. */
export interface Item {
  place: Place;
  /** Absent for what is already parked. */
  event?: Named;
  changes: RowChange[];
}

/** An index entry holds 2,704 bytes. A rebuild indexes last, so Postgres would say too late. */
const maxIndexedBytes = 800;
const indexed = [
  "actor",
  "record",
  "cluster",
  "namespace",
  "workload",
  "outcome",
  "correlationid",
  "causationid",
] as const;

function eventRow(event: Envelope, place: Place): RowChange {
  for (const name of indexed) {
    const text = event[name] ?? "";
    if (
      text.length * 3 <= maxIndexedBytes ||
      Buffer.byteLength(storableText(text)) <= maxIndexedBytes
    )
      continue;
    throw new Error(`its ${name} is over ${maxIndexedBytes} bytes`);
  }
  return insert(eventRows, {
    stream: place.stream,
    sequence: place.sequence,
    index: place.index,
    subject: place.subject,
    id: event.id,
    type: event.type,
    time: event.time,
    actor: event.actor,
    on_behalf_of: event.onbehalfof,
    record: event.record,
    cluster: event.cluster,
    namespace: event.namespace,
    workload: event.workload,
    outcome: event.outcome,
    correlation_id: event.correlationid,
    causation_id: event.causationid,
    traceparent: event.traceparent,
    data: event.data,
  });
}

function parked(place: Place, error: unknown, event?: Named): Item {
  const row = { ...place, id: event?.id, type: event?.type, reason: messageOf(error) };
  return { place, changes: [insert(parkedRows, row)] };
}

export function itemOf(
  { stream, subject, sequence }: Commit,
  index: number,
  event: Envelope | Error,
  projectors: readonly Projector[],
): Item {
  const place = { stream, subject, sequence, index };
  if (event instanceof Error) return parked(place, event);
  try {
    const changes = [eventRow(event, place)];
    for (const project of projectors) changes.push(...project(event, place));
    return { place, event: { id: event.id, type: event.type }, changes };
  } catch (error) {
    return parked(place, error, event);
  }
}

/** Bad data, a broken constraint or a built-in limit: trying again would end the same way. */
function wouldRepeat(error: unknown): boolean {
  if (error instanceof RangeError) return true;
  return error instanceof pg.DatabaseError && /^(22|23|54)/.test(error.code ?? "");
}

/** Writes the items in the open transaction. One that Postgres will never take is parked. */
export async function writeItems(client: pg.ClientBase, schema: string, all: Item[]) {
  const write = async (items: Item[]): Promise<void> => {
    await client.query("SAVEPOINT items");
    try {
      await writeRows(
        client,
        schema,
        items.flatMap((item) => item.changes),
      );
      await client.query("RELEASE items");
    } catch (error) {
      const [first] = items;
      if (!wouldRepeat(error) || !first || (items.length === 1 && !first.event)) throw error;
      await client.query("ROLLBACK TO items; RELEASE items");
      if (items.length === 1) return write([parked(first.place, error, first.event)]);
      await write(items.slice(0, items.length >> 1));
      await write(items.slice(items.length >> 1));
    }
  };
  await write(await firstDeliveries(client, schema, all));
}

async function firstDeliveries(client: pg.ClientBase, schema: string, items: Item[]) {
  const stream = items[0]?.place.stream;
  if (!stream || !mayRepeat(stream)) return items;
  const { rows } = await client.query<{ id: string }>(
    `SELECT id FROM unnest($1::text[]) AS wanted (id), LATERAL (
       SELECT FROM ${schema}.event_rows WHERE id = wanted.id AND stream = $2 LIMIT 1) AS found`,
    [items.map(({ event }) => storableText(event?.id ?? "")), stream],
  );
  const seen = new Set(rows.map((row) => row.id));
  return items.filter(({ event }) => {
    if (!event) return true;
    const id = storableText(event.id);
    return !seen.has(id) && seen.add(id);
  });
}
