import type { RecordFact } from "../../schemas/record-events.ts";
import { type AggregateKind, type Aggregates, streams } from "../../streams/index.ts";
import { type Command, decide, type Result } from "./decide.ts";
import { evolve } from "./evolve.ts";
import { compact } from "./memory.ts";
import { type ClassState, initialState } from "./state.ts";

export const classKind: AggregateKind<ClassState, Command, RecordFact, Result> = {
  name: "records",
  stream: "RECORDS",
  prefix: streams.RECORDS.prefix,
  stateVersion: 1,
  initial: initialState,
  decide,
  evolve,
  compact,
};

export type Classes = Aggregates<ClassState, Command, RecordFact, Result>;
