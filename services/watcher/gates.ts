import { isMatch } from "matcher";
import { elapsedMs } from "../../schemas/time.ts";
import type { Mute, Suspect, TriageConfig } from "../../schemas/triage.ts";
import { staleMs, type TriageState } from "./state.ts";
import { crashLoop, imagePull, nodeNotReady, scheduling } from "./suspects.ts";

export interface Hold {
  gate: string;
  why: string;
}

export interface Sighting {
  suspect: Suspect;
  time: string;
  /** The API server shows it still failing, which says more than any count of Events. */
  confirmed?: boolean;
}

function matches(text: string | undefined, patterns: string | string[]): boolean {
  return isMatch(text ?? "", patterns, { caseSensitive: true });
}

/** What no incident hears of. Deny beats allow, and nodes have no namespace to be kept out by. */
export function outOfScope(
  { namespaces }: TriageConfig,
  { suspect, time, confirmed }: Sighting,
): Hold | undefined {
  const { namespace } = suspect;
  if (namespace && matches(namespace, namespaces.exclude)) {
    return { gate: "namespace_excluded", why: `namespace ${namespace} is excluded` };
  }
  if (namespace && namespaces.allow.length > 0 && !matches(namespace, namespaces.allow)) {
    return { gate: "namespace_not_allowed", why: `namespace ${namespace} is not allowed` };
  }
  if (!confirmed && elapsedMs(suspect.lastSeen, time) > staleMs) {
    return { gate: "stale", why: `it last happened at ${suspect.lastSeen}` };
  }
  return undefined;
}

/** A count of zero, like a missing time, says nothing, and holds nothing back. */
function tooFew(gate: string, { suspect, confirmed }: Sighting, needed: number): Hold | undefined {
  if (confirmed || suspect.count === 0 || suspect.count >= needed) return undefined;
  return { gate, why: `seen ${suspect.count} of ${needed} times` };
}

function tooBrief(
  gate: string,
  { suspect, time, confirmed }: Sighting,
  neededMs: number,
): Hold | undefined {
  if (suspect.firstSeen === undefined) return undefined;
  const lastedMs = Math.max(0, elapsedMs(suspect.firstSeen, confirmed ? time : suspect.lastSeen));
  if (lastedMs >= neededMs) return undefined;
  return { gate, why: `it has lasted ${Math.floor(lastedMs / 1000)} of ${neededMs / 1000} s` };
}

function schedulingHold(
  { gates }: TriageConfig,
  state: TriageState,
  sighting: Sighting,
): Hold | undefined {
  const { suspect, time, confirmed } = sighting;
  if (!confirmed && elapsedMs(suspect.lastSeen, time) > gates.failedSchedulingStale) {
    return { gate: "failedscheduling_stale", why: `it last happened at ${suspect.lastSeen}` };
  }
  const verdict = state.scaleUps.get(`${suspect.cluster}/${suspect.uid}`);
  if (verdict) {
    const waiting = verdict.granted && elapsedMs(verdict.at, time) < gates.scaleUpHold;
    return waiting ? { gate: "scaleup_hold", why: "the autoscaler is adding a node" } : undefined;
  }
  if (
    matches(suspect.cluster, gates.autopilotClusters) &&
    suspect.message.includes("no nodes available")
  ) {
    return { gate: "autopilot_scale_to_zero", why: "this Autopilot cluster has scaled to zero" };
  }
  return (
    tooFew("failedscheduling_min_count", sighting, gates.failedSchedulingMinCount) ??
    tooBrief("failedscheduling_min_span", sighting, gates.failedSchedulingMinSpan)
  );
}

function pullHold({ gates }: TriageConfig, sighting: Sighting): Hold | undefined {
  const { pull, registry } = sighting.suspect;
  // Without the image there is no telling which other workloads share the fault.
  const gate =
    pull === "transient" ? "imagepull_transient_min_count" : !registry && "imagepull_unexplained";
  if (!gate) return undefined;
  return sighting.confirmed
    ? tooBrief(gate, sighting, gates.settle)
    : tooFew(gate, sighting, gates.imagePullTransientMinCount);
}

/** Why this is not yet worth an incident, if so. Alertmanager has done its own waiting. */
export function gateOf(
  config: TriageConfig,
  state: TriageState,
  sighting: Sighting,
): Hold | undefined {
  const { gates } = config;
  const { family, kind, severity, node } = sighting.suspect;
  if (severity === "info") return { gate: "info", why: "it is not a warning" };
  if (kind === "Alert") return undefined;
  const settling = () => tooBrief("settle", sighting, gates.settle);
  switch (family) {
    case scheduling:
      return schedulingHold(config, state, sighting);
    case imagePull:
      return pullHold(config, sighting);
    case crashLoop:
      return tooFew("backoff_min_count", sighting, gates.backoffMinCount) ?? settling();
    case "Unhealthy":
      return tooFew("unhealthy_min_count", sighting, gates.unhealthyMinCount) ?? settling();
    case "FailedMount":
      return settling();
    case nodeNotReady:
      return node
        ? undefined
        : { gate: "node_unknown", why: "the node's own Event opens the incident" };
    default:
      return undefined;
  }
}

export function muteOf(
  state: TriageState,
  { suspect, time }: Sighting,
  reason: string,
): Mute | undefined {
  const fits = (pattern: string | undefined, ...texts: (string | undefined)[]) =>
    pattern === undefined || texts.some((text) => text !== undefined && matches(text, pattern));
  for (const [, mute] of state.mutes) {
    const here = fits(mute.cluster, suspect.cluster) && fits(mute.namespace, suspect.namespace);
    const covers =
      fits(mute.workload, suspect.workload) && fits(mute.reason, suspect.family, reason);
    if (mute.until > time && here && covers) return mute;
  }
  return undefined;
}
