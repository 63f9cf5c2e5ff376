import type { Mute, TriageFact } from "../../schemas/triage.ts";
import { type AggregateKind, type Aggregates, subjectOf } from "../../streams/index.ts";
import { type Command, decide } from "./decide.ts";
import { evolve } from "./evolve.ts";
import { compact, initialState, type TriageState } from "./state.ts";

/** One aggregate for the fleet, because a registry's fault and the daily cap span clusters. */
export const shard = "0";
export const triageActor = "fleetlog:triage";

export const triageKind: AggregateKind<TriageState, Command, TriageFact, Mute | undefined> = {
  name: "triage",
  stream: "DECISIONS",
  prefix: subjectOf("DECISIONS", "triage"),
  stateVersion: 1,
  initial: initialState,
  decide,
  evolve,
  compact,
};

export type Triage = Aggregates<TriageState, Command, TriageFact, Mute | undefined>;
