import { elapsedMs } from "../../schemas/time.ts";
import type { Decided, TriageConfig } from "../../schemas/triage.ts";
import { gateOf, muteOf, outOfScope, type Sighting } from "./gates.ts";
import type { TriageState } from "./state.ts";
import { causesOf, nodeCause, nodeNotReady } from "./suspects.ts";

export type Admission = Pick<Decided, "decision" | "gate" | "why"> & { incident?: string };

/** Where a pod's NodeNotReady goes, since it does not say which node. */
export function anyNodeCause(cluster: string): string {
  return `${cluster}/node`;
}

/** What becomes of a sighting: the rules of triage, in their order. */
export function admission(
  config: TriageConfig,
  state: TriageState,
  sighting: Sighting,
  reason: string,
): Admission {
  const { suspect, time } = sighting;
  const isOpen = (record: string | undefined) => {
    const incident = state.incidents.get(record ?? "");
    return incident !== undefined && elapsedMs(incident.sightedAt, time) <= config.window;
  };
  const excluded = outOfScope(config, sighting);
  if (excluded) return { decision: "filtered", ...excluded };
  if (isOpen(suspect.incident)) {
    return {
      decision: "deduped",
      why: "it is already part of the incident",
      incident: suspect.incident,
    };
  }
  const mute = muteOf(state, sighting, reason);
  if (mute)
    return {
      decision: "muted",
      gate: "muted",
      why: `muted by ${mute.by} until ${mute.until} (${mute.id})`,
    };
  const own = causesOf(suspect);
  const causes = [
    // Whatever fails on a node that has an incident is put down to that node.
    ...(suspect.node ? [nodeCause(suspect, suspect.node)] : []),
    ...(!suspect.node && suspect.family === nodeNotReady
      ? [{ key: anyNodeCause(suspect.cluster), label: "a node" }]
      : []),
    ...own,
  ];
  const shared = causes.find(({ key }) => isOpen(state.causes.get(key)));
  const hold = gateOf(config, state, sighting);
  // Gates keep incidents from opening. They also keep a passing hiccup out of an unrelated one.
  const explained = shared && shared.key !== own.at(-1)?.key && hold?.gate !== "info";
  if (hold && !explained) return { decision: "filtered", ...hold };
  if (shared) {
    return {
      decision: "folded",
      why: `${shared.label} already has an incident`,
      incident: state.causes.get(shared.key),
    };
  }
  const today = state.warnings.get(time.slice(0, 10)) ?? 0;
  if (suspect.severity !== "critical" && today >= config.dailyWarningCap) {
    return {
      decision: "digested",
      gate: "daily_cap",
      why: `${today} warnings have opened incidents today`,
    };
  }
  return {
    decision: "opened",
    why: `a new ${suspect.severity} cause: ${own[0].label}`,
  };
}
