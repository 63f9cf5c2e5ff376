import { isDeepStrictEqual } from "node:util";
import type { ClassApplied, SharedContext } from "../../schemas/classes.ts";
import {
  classDefined,
  type Outcome,
  type RecordFact,
  recordsEvicted,
} from "../../schemas/record-events.ts";
import type { Decision } from "../../streams/index.ts";
import { whyIncompatible } from "./class-change.ts";
import { decideWrites, type WriteCommand } from "./decide-writes.ts";
import { expiries } from "./expiry.ts";
import { type ClassState, definitionOf } from "./state.ts";

interface Define {
  define: SharedContext;
  /** The sender speaks for its namespace alone, so it may not take over a class that has none. */
  onlyOwn?: boolean;
}

export type Command =
  | WriteCommand
  | Define
  /** Record what time has done to these records. */
  | { expire: string[] }
  /** These archived records are in the archive index, and may leave memory. */
  | { evict: string[] };

export type Result = Outcome | ClassApplied | { incompatible: string } | undefined;

export function decide(
  state: ClassState,
  command: Command,
  time: string,
): Decision<RecordFact, Result> {
  if ("define" in command) return define(state, command);
  const definition = definitionOf(state);
  if (!definition) return { facts: [], result: undefined };
  if ("writes" in command) return decideWrites(state, definition, command, time);
  if ("expire" in command) {
    const facts = command.expire.flatMap((id) =>
      expiries(definition, id, state.records.get(id), time),
    );
    return { facts, result: undefined };
  }
  const ids = command.evict.filter((id) => state.records.get(id)?.archived);
  return {
    facts: ids.length > 0 ? [{ type: recordsEvicted, data: { ids } }] : [],
    result: undefined,
  };
}

function define(
  state: ClassState,
  { define: { metadata, spec }, onlyOwn }: Define,
): Decision<RecordFact, Result> {
  const current = definitionOf(state);
  const { name, namespace = current?.namespace } = metadata;
  if (current && current.namespace !== namespace && (current.namespace || onlyOwn)) {
    const owner = current.namespace ? `namespace ${current.namespace}` : "no namespace";
    return { facts: [], result: { incompatible: `class ${name} belongs to ${owner}` } };
  }
  if (current && current.namespace === namespace && isDeepStrictEqual(current.spec, spec)) {
    return { facts: [], result: { class: name, revision: current.revision, result: "unchanged" } };
  }
  const incompatible = current && whyIncompatible(current, spec, state.records);
  if (incompatible) return { facts: [], result: { incompatible } };
  const revision = (current?.revision ?? 0) + 1;
  return {
    facts: [{ type: classDefined, data: { name, namespace, revision, spec } }],
    result: { class: name, revision, result: current ? "changed" : "created" },
  };
}
