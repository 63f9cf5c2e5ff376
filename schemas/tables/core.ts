import { sql } from "drizzle-orm";
import { index, jsonb, pgTable, primaryKey, text, uniqueIndex } from "drizzle-orm/pg-core";
import { counter, instant, name, position } from "./columns.ts";

// The tables name no schema, so that a rebuild can create them in a new one. People query the
// views in migrations/views. An event's content is stored once, in `event_rows`; the other
// tables hold what is looked up by, and point at the event.

export const checkpoints = pgTable("checkpoints", {
  stream: name().primaryKey(),
  log_id: text().notNull(),
  sequence: counter().notNull(),
  commit_id: text().notNull(),
  moved_at: instant(),
});

// A query uses the index on one of these only if it has the very same words.
export const isMerge = "stream = 'GITHUB' AND (subject LIKE '%.push' OR data ->> 'kind' = 'merge')";
export const citesEvent = "stream = 'RECORDS' AND data ->> 'evidence' LIKE '%event %'";
/** `owner/name#number`, of a poll or a webhook. */
export const githubThread =
  "lower(left(coalesce(data ->> 'repository', data #>> '{payload,repository,full_name}') " +
  "|| '#' || coalesce(data ->> 'number', data #>> '{payload,pull_request,number}', " +
  "data #>> '{payload,issue,number}'), 300))";

const isTrail = sql`type = 'fleetlog.trail.recorded.v1'`;

export const eventRows = pgTable(
  "event_rows",
  {
    ...position,
    time: instant().notNull(),
    stream: name().notNull(),
    id: name().notNull(),
    type: name().notNull(),
    subject: name().notNull(),
    actor: name().notNull(),
    on_behalf_of: name(),
    record: name(),
    cluster: name(),
    namespace: name(),
    workload: name(),
    outcome: name(),
    correlation_id: name(),
    causation_id: name(),
    traceparent: text(),
    data: jsonb(),
  },
  (table) => [
    primaryKey({ columns: [table.sequence, table.index, table.stream] }),
    uniqueIndex().on(table.id, table.stream),
    index().on(table.time),
    index("event_rows_chat_index")
      .on(table.type, table.time)
      .where(sql`type IN ('fleetlog.chat.message.v1', 'fleetlog.chat.reply.v1')`),
    index("event_rows_reason_index")
      .on(sql`(data ->> 'reason')`)
      .where(sql`type = 'fleetlog.cluster.event.v1'`),
    index().on(table.record),
    index().on(table.actor, table.time),
    index().on(table.outcome, table.time).where(sql`outcome <> 'accepted'`),
    index().on(table.correlation_id).where(sql`correlation_id IS NOT NULL`),
    index().on(table.causation_id).where(sql`causation_id IS NOT NULL`),
    index().on(table.workload, table.time).where(sql`workload IS NOT NULL`),
    index("event_rows_merge_index").on(table.time).where(sql.raw(isMerge)),
    index("event_rows_citing_index").on(table.time).where(sql.raw(citesEvent)),
    index("event_rows_tool_index").on(sql`(data ->> 'tool')`, table.time).where(isTrail),
    index("event_rows_call_status_index").on(sql`(data ->> 'status')`, table.time).where(isTrail),
    index("event_rows_thread_index").on(sql.raw(githubThread)).where(sql`stream = 'GITHUB'`),
    index().on(table.cluster, table.namespace, table.time).where(sql`cluster IS NOT NULL`),
  ],
);

export const parkedRows = pgTable(
  "parked_rows",
  {
    stream: name().notNull(),
    ...position,
    subject: text().notNull(),
    id: text(),
    type: text(),
    reason: text().notNull(),
  },
  (table) => [primaryKey({ columns: [table.stream, table.sequence, table.index] })],
);

/** The masks that the other tables have been brought into line with. */
export const maskRows = pgTable("mask_rows", { sequence: counter().primaryKey() });

export const classRows = pgTable("class_rows", { class: name().primaryKey(), ...position });

export const recordRows = pgTable(
  "record_rows",
  {
    record: name().primaryKey(),
    class: name().notNull(),
    status: name(),
    created_at: instant(),
    archived_at: instant(),
  },
  (table) => [index().on(table.class, table.status)],
);

export const fieldRows = pgTable(
  "field_rows",
  { record: name().notNull(), field: name().notNull(), ...position },
  (table) => [primaryKey({ columns: [table.record, table.field] })],
);

export const deliveryRows = pgTable(
  "delivery_rows",
  {
    delivery_id: name().primaryKey(),
    event: name().notNull(),
    action: name(),
    repository: name(),
    sender: name(),
  },
  (table) => [index().on(table.event, table.action), index().on(table.repository)],
);

export const triageRows = pgTable(
  "triage_rows",
  { ...position, input_id: name().notNull(), decision: name().notNull(), gate: name() },
  (table) => [
    // In this order it finds an input's first decision in one step, whatever the statistics say.
    primaryKey({ columns: [table.input_id, table.sequence, table.index] }),
    index().on(table.sequence, table.index),
  ],
);

export const taskRows = pgTable(
  "task_rows",
  {
    task: name().primaryKey(),
    state: name(),
    source: name(),
    platform: name(),
    requester: name(),
    record: name(),
    created_at: instant(),
    started_at: instant(),
    ended_at: instant(),
    submitted_id: name(),
    ended_id: name(),
  },
  (table) => [
    index().on(table.created_at),
    index().on(table.state),
    index().on(table.requester),
    index().on(table.record).where(sql`record IS NOT NULL`),
  ],
);
