import {
  type AuditRecord,
  type TrailFact,
  trailAdvanced,
  trailRecorded,
} from "../../schemas/audit-trail.ts";
import { type GatewayFact, taskChanged, taskEnded, taskSubmitted } from "../../schemas/chat.ts";
import { isAfter, type Stored } from "../../schemas/envelope.ts";
import { elapsedMs } from "../../schemas/time.ts";
import {
  type AggregateKind,
  Aggregates,
  cursorIn,
  draftOf,
  type FedInput,
  type FeedCursor,
  Feeder,
  keepTrying,
  subjectOf,
  type Table,
} from "../../streams/index.ts";
import type { AuditTrail, Entry } from "../runtime/audit-trail.ts";
import { type Runtime, type Service, untilReady } from "../runtime/service.ts";
import { gatewaySubject } from "./conversations.ts";

// Chat turns for the audit trail. An aggregate on AUDIT takes in the gateway's decisions, so that
// each turn is recorded once however many replicas run, and none is missed while AUDIT is full.

const shard = "0";
const actor = "fleetlog:gateway";

type OpenTurn = Pick<AuditRecord, "session_id" | "platform" | "timestamp"> & { asker: string };

interface State {
  cursor: Table<FeedCursor>;
  /** By task. */
  turns: Table<OpenTurn>;
}

function entriesOf(event: Stored<GatewayFact>, turn: OpenTurn): Entry[] {
  if (event.type === taskSubmitted) {
    return [
      { event_type: "gateway_dispatch", text: event.data.message.text },
      { event_type: "chat_message_start", status: "started" },
    ];
  }
  if (event.type === taskEnded) {
    const { state: status, text } = event.data;
    const duration_ms = elapsedMs(turn.timestamp, event.time);
    return [{ event_type: "chat_message_end", status, text, duration_ms }];
  }
  if (event.type !== taskChanged) return [];
  const { message, state, status } = event.data;
  if (!message) return status ? [{ event_type: "chat_message_step", text: status }] : [];
  const { from, text } = message;
  if (from === "agent") return [{ event_type: "approval_request", status: "requested", text }];
  if (state === "working") return [{ event_type: "approval_response", status: "answered", text }];
  return [{ event_type: "gateway_dispatch", text }];
}

function factsOf(trail: AuditTrail, { turns }: State, event: Stored<GatewayFact>): TrailFact[] {
  const { id: causationid, time: timestamp, correlationid: task_id, record, traceparent } = event;
  const submitted = event.type === taskSubmitted ? event.data : undefined;
  const turn = submitted
    ? {
        session_id: submitted.context,
        platform: submitted.platform,
        asker: submitted.identity,
        timestamp,
      }
    : turns.get(task_id ?? "");
  if (!turn) return [];
  const { asker, session_id, platform } = turn;
  const about = { session_id, platform, task_id, timestamp, record };
  const called = { caller: {}, origin: { actor: asker } };
  return entriesOf(event, turn).map((entry) => ({
    ...{ onbehalfof: asker, correlationid: task_id, causationid, record, traceparent },
    type: trailRecorded,
    data: trail.recordOf("gateway", { ...entry, ...about }, called),
  }));
}

function evolve({ cursor, turns }: State, { type, data, onbehalfof = "" }: TrailFact): void {
  if (type === trailAdvanced) {
    cursor.set("DECISIONS", { logId: data.log_id, through: data.through });
  } else if (data.event_type === "chat_message_start") {
    const { task_id, session_id, platform, timestamp } = data;
    turns.set(task_id, { session_id, platform, timestamp, asker: onbehalfof });
  } else if (data.event_type === "chat_message_end") turns.delete(data.task_id);
}

function turnsKind(
  trail: AuditTrail,
): AggregateKind<State, { logId: string; inputs: FedInput[] }, TrailFact, AuditRecord[]> {
  return {
    name: "trail",
    stream: "AUDIT",
    prefix: subjectOf("AUDIT", "gateway"),
    stateVersion: 1,
    initial: () => ({ cursor: new Map(), turns: new Map() }),
    evolve,
    decide(state, { logId, inputs }) {
      const draft = draftOf(state);
      const after = cursorIn(state.cursor.get("DECISIONS"), logId);
      const facts: TrailFact[] = [];
      let through = after;
      for (const { input, position } of inputs) {
        if (!input || !isAfter(position, after)) continue;
        through = position;
        for (const fact of factsOf(trail, draft, input as Stored<GatewayFact>)) {
          evolve(draft, fact);
          facts.push(fact);
        }
      }
      const result = facts.flatMap((fact) => (fact.type === trailRecorded ? [fact.data] : []));
      if (facts.length > 0) facts.push({ type: trailAdvanced, data: { log_id: logId, through } });
      return { facts, result };
    },
  };
}

export function auditTurns({ log, logger, trail, draining: signal }: Runtime): Service {
  const turns = new Aggregates(log, turnsKind(trail));
  const types: unknown[] = [taskSubmitted, taskChanged, taskEnded];
  const take = async (all: FedInput[], logId: string) => {
    const inputs = all.filter(({ input }) => types.includes(input?.type));
    if (inputs.length === 0) return;
    // Only the replica whose commit went in is given the records.
    for (const record of await turns.execute(shard, { logId, inputs }, { actor }))
      trail.print(record);
  };
  const running = keepTrying("auditing chat turns", { logger, signal }, async () => {
    await untilReady([turns], signal);
    const cursor = (await turns.read(shard))?.state.cursor.get("DECISIONS");
    await new Feeder(log, "DECISIONS", gatewaySubject).run(cursor, signal, take);
  });
  return { stop: () => running.then(() => turns.stop()) };
}
