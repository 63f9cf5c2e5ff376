import type pg from "pg";
import type { LoggedEvent } from "../../../schemas/envelope.ts";
import { citesEvent, githubThread, isMerge } from "../../../schemas/tables/core.ts";
import { databaseUnavailable, liveSchema } from "../../runtime/database.ts";
import { type EventStore, parseReach, type Reach, type Selection } from "./store.ts";

const timeoutMs = 15_000;

const columns = {
  record: "record",
  id: "id",
  correlationid: "correlation_id",
  causationid: "causation_id",
  workload: "workload",
  thread: `stream = 'GITHUB' AND ${githubThread}`,
} as const;

/** Each value is looked up by itself, which leaves the planner no choice but the index. */
function statementOf(selection: Selection): { text: string; values: unknown[] } {
  const { since = "-infinity", until = "infinity", limit, latest } = selection;
  const rows = (condition: string) => `SELECT * FROM ${liveSchema}.event_rows WHERE ${condition}`;
  const way = latest ? "DESC" : "";
  const first = `ORDER BY time ${way}, sequence ${way}, index ${way} LIMIT $3`;
  const inTime = "time >= $1::timestamptz AND time < $2::timestamptz";
  const values: unknown[] = [since, until, limit];
  let source: string;
  if (selection.by === "merge" || selection.by === "citing") {
    source = rows(selection.by === "merge" ? isMerge : citesEvent);
  } else if (selection.by === "position") {
    source = rows("(stream, sequence, index) = ($4, $5, $6)");
    values.push(selection.stream, selection.sequence, selection.index);
  } else {
    const equal = `${columns[selection.by]} = wanted`;
    const each =
      selection.by === "workload" ? `${equal} AND ${inTime} ${first}` : `${equal} LIMIT $3`;
    source = `SELECT found.* FROM unnest($4::text[]) AS wanted, LATERAL (${rows(each)}) AS found`;
    values.push(selection.values.map((value) => value.replaceAll("\0", "\ufffd")));
  }
  const text = `
    SELECT stream, subject, sequence::float8, index, id, type,
           to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') AS stamp, actor,
           on_behalf_of, record, cluster, namespace, workload, outcome, correlation_id,
           causation_id, traceparent, data
    FROM (${source}) AS chosen WHERE ${inTime} ${first}`;
  return { text, values };
}

function eventOf(row: pg.QueryResultRow): LoggedEvent {
  return {
    stream: row.stream,
    subject: row.subject,
    sequence: row.sequence,
    index: row.index,
    specversion: "1.0",
    id: row.id,
    // The read models do not keep it.
    source: "",
    type: row.type,
    time: row.stamp,
    actor: row.actor,
    onbehalfof: row.on_behalf_of ?? undefined,
    record: row.record ?? undefined,
    cluster: row.cluster ?? undefined,
    namespace: row.namespace ?? undefined,
    workload: row.workload ?? undefined,
    outcome: row.outcome ?? undefined,
    correlationid: row.correlation_id ?? undefined,
    causationid: row.causation_id ?? undefined,
    traceparent: row.traceparent ?? undefined,
    data: row.data,
  };
}

async function rowsOf(pool: pg.Pool, statement: pg.QueryConfig): Promise<pg.QueryResultRow[]> {
  const query = { ...statement, query_timeout: timeoutMs };
  const { rows } = await pool.query(query).catch((error) => {
    throw databaseUnavailable(error);
  });
  return rows;
}

export function postgresStore(pool: pg.Pool): EventStore {
  return async (selection) => {
    if ("values" in selection && selection.values.length === 0) return [];
    return (await rowsOf(pool, statementOf(selection))).map(eventOf);
  };
}

export async function reachOf(pool: pg.Pool): Promise<Reach> {
  const text = `SELECT stream, sequence::float8 FROM ${liveSchema}.checkpoints`;
  const rows = await rowsOf(pool, { text });
  return {
    ...parseReach(""),
    ...Object.fromEntries(rows.map((one) => [one.stream, one.sequence])),
  };
}

/** Where the present definitions of these classes are. */
export async function definitionsOf(pool: pg.Pool, classes: string[]) {
  const text = `SELECT sequence::float8, index FROM ${liveSchema}.class_rows WHERE class = ANY ($1)`;
  const rows = await rowsOf(pool, { text, values: [classes] });
  return rows.map(({ sequence, index }) => ({ stream: "RECORDS" as const, sequence, index }));
}
