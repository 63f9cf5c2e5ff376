import {
  type Change,
  type ClassDefinition,
  type Outcome,
  type RecordFact,
  type Refusal,
  type RefusedFact,
  recordWritten,
  type WrittenFact,
  writeRefused,
} from "../../schemas/record-events.ts";
import type { Write } from "../../schemas/writes.ts";
import type { Decision } from "../../streams/index.ts";
import { withChange } from "./evolve.ts";
import { expiries, systemActor } from "./expiry.ts";
import { contentOf, judge } from "./judge.ts";
import { recall, refusalsLeft } from "./memory.ts";
import type { Surroundings } from "./premises.ts";
import { type Principal, rightsOf } from "./rights.ts";
import { type ClassState, evictionsOf, type RecordState } from "./state.ts";

export interface WriteCommand {
  id: string;
  writes: readonly Write[];
  caller: Principal;
  idempotency?: { key: string; hash: string };
  /** Which of the ids that the writes touch were in the archive index, and as of when. */
  archive: { ids: readonly string[]; evictions: number };
}

/** The record written, and those that its premises cite. */
export function touchedIds({ id, writes }: Pick<WriteCommand, "id" | "writes">): string[] {
  const ids = [id];
  for (const { based_on = [] } of writes) {
    for (const premise of based_on) {
      if (premise.includes("/")) ids.push(premise.slice(0, premise.indexOf("/")));
    }
  }
  return ids.length > 1 ? [...new Set(ids)] : ids;
}

/** All of a request's writes, or none. Without a result, the archive must be looked at again. */
export function decideWrites(
  state: ClassState,
  definition: ClassDefinition,
  command: WriteCommand,
  time: string,
): Decision<RecordFact, Outcome | undefined> {
  const { caller, idempotency } = command;
  const repeated = idempotency && repeatedOutcome(state, command, time);
  if (repeated) return { facts: [], result: repeated };
  const found = surroundingsOf(state, definition, command, time);
  if (!found) return { facts: [], result: undefined };
  const { around, facts } = found;
  const record = `${definition.name}/${command.id}`;
  const rights = rightsOf(definition.spec, caller);
  const conclude = (own: (WrittenFact | RefusedFact)[], outcome: Outcome) => {
    const last = own.at(-1);
    if (last && idempotency) last.data.idempotency = { ...idempotency, outcome };
    return { facts: [...facts, ...own], result: outcome };
  };
  const changes: Change[] = [];
  for (const write of command.writes) {
    const verdict = judge(write, rights, around, time);
    if ("error" in verdict) {
      const recorded = refusalsLeft(state, caller.identity, time) >= 1;
      const refused = recorded ? refusedFacts(record, command.writes, changes.length, verdict) : [];
      return conclude(refused, { refusal: verdict });
    }
    changes.push(verdict);
    if (changes.length === command.writes.length) break;
    around.now = withChange(around.now, verdict, caller.identity, time, definition.spec);
  }
  return conclude(
    changes.map((data) => ({ type: recordWritten, record, outcome: "accepted", data })),
    { written: changes.map(answerTo) },
  );
}

function repeatedOutcome(state: ClassState, command: WriteCommand, time: string) {
  const { key = "", hash } = command.idempotency ?? {};
  const earlier = recall(state, command.caller.identity, key, time);
  if (!earlier || earlier.hash === hash) return earlier?.outcome;
  const message = "this Idempotency-Key came with a different request; use a new one";
  const { field } = contentOf(command.writes[0] as Write);
  return { refusal: { error: "IDEMPOTENCY_KEY_REUSED", field, message } } satisfies Outcome;
}

/** The records that the request touches, once time has had its effect on them. */
function surroundingsOf(
  state: ClassState,
  definition: ClassDefinition,
  command: WriteCommand,
  time: string,
): { around: Surroundings; facts: RecordFact[] } | undefined {
  const { id, archive } = command;
  const records = new Map<string, RecordState>();
  const facts: RecordFact[] = [];
  for (const touched of touchedIds(command)) {
    let record = state.records.get(touched);
    if (!record && archive.evictions !== evictionsOf(state)) return undefined;
    if (!record) continue;
    for (const fact of expiries(definition, touched, record, time)) {
      facts.push(fact);
      record =
        fact.type === recordWritten
          ? withChange(record, fact.data, systemActor, time, definition.spec)
          : { ...record, archived: true };
    }
    records.set(touched, record);
  }
  const around = {
    className: definition.name,
    id,
    before: records.get(id),
    now: records.get(id),
    other: (id: string) => records.get(id),
    isArchived: (id: string) => records.get(id)?.archived ?? archive.ids.includes(id),
  };
  return { around, facts };
}

/** Every write of a refused request keeps its content; the blameless ones are `ABORTED`. */
function refusedFacts(record: string, writes: readonly Write[], blamed: number, refusal: Refusal) {
  return writes.map(
    (write, index): RefusedFact => ({
      type: writeRefused,
      record,
      outcome: index === blamed ? refusal.error : "ABORTED",
      data: { ...contentOf(write), refusal: index === blamed ? refusal : undefined },
    }),
  );
}

function answerTo({ field, version, lease_seconds, expires_at }: Change) {
  return expires_at ? { field, version, lease_seconds, expires_at } : { field, version };
}
