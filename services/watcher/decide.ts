import {
  alertReceived,
  type ClusterInput,
  clusterEventSeen,
  objectObserved,
} from "../../schemas/cluster.ts";
import { isAfter } from "../../schemas/envelope.ts";
import { after, durationMs, elapsedMs } from "../../schemas/time.ts";
import {
  incidentEnded,
  type Mute,
  type MuteRequest,
  type Suspect,
  type TriageConfig,
  type TriageFact,
  triageAdvanced,
  triageDecided,
  triageDigested,
  triageMuted,
  triageUnmuted,
} from "../../schemas/triage.ts";
import { cursorIn, type Decision, type FedInput } from "../../streams/index.ts";
import { suspectAt, type TriageState } from "./state.ts";
import { alertSuspect, eventSuspect, familyOf, recoveries, suspectKey } from "./suspects.ts";
import { type Cue, Turn } from "./turn.ts";

const scaleUpReasons = ["TriggeredScaleUp", "NotTriggerScaleUp"];
/** Alertmanager's own retries and its peers' copies come within this; a later one is a reminder. */
const alertEchoMs = 5 * 60_000;
const maxDigestLines = 50;
const maxMutes = 1000;
const maxFactsPerTick = 500;

/** An incident's record was resolved or archived. */
export interface Closure {
  record: string;
  time: string;
  byTriage: boolean;
}

export type Command =
  | { config: TriageConfig; logId: string; inputs: Omit<FedInput, "subject">[] }
  | { config: TriageConfig; closures: Closure[] }
  /** Every input up to this time has been decided on. */
  | { config: TriageConfig; tick: string }
  | { mute: MuteRequest; id: string; by: string }
  | { unmute: string };

/** An input is decided at its own time, so that a backlog or a rehearsal comes out the same. */
export function decide(
  state: TriageState,
  command: Command,
  time: string,
): Decision<TriageFact, Mute | undefined> {
  if ("mute" in command) {
    const { for: duration, ...what } = command.mute;
    const data = {
      ...what,
      id: command.id,
      by: command.by,
      until: after(time, durationMs(duration)),
    };
    const full = [...state.mutes].filter(([, { until }]) => until > time).length >= maxMutes;
    return full
      ? { facts: [], result: undefined }
      : { facts: [{ type: triageMuted, data }], result: data };
  }
  if ("unmute" in command) {
    const result = state.mutes.get(command.unmute);
    return { facts: result ? [{ type: triageUnmuted, data: { id: result.id } }] : [], result };
  }
  const turn = new Turn(command.config, state);
  if ("tick" in command) tick(turn, command.tick);
  else if ("closures" in command) for (const closure of command.closures) close(turn, closure);
  else {
    const from = cursorIn(state.cursor.get("CLUSTER"), command.logId);
    const fresh = command.inputs.filter(({ position }) => isAfter(position, from));
    const ignored = fresh.flatMap(({ input }) =>
      input?.cluster && !take(turn, input as ClusterInput) ? [input.id] : [],
    );
    const through = fresh.at(-1)?.position;
    // The watch's own cursors are not worth an event.
    if (through && turn.facts.length + ignored.length > 0) {
      turn.add({
        type: triageAdvanced,
        data: { log_id: command.logId, through, ignored: [...new Set(ignored)] },
      });
    }
  }
  return { facts: turn.facts, result: undefined };
}

/** False for an Event whose reason is of no concern. */
function take(turn: Turn, input: ClusterInput): boolean {
  if (input.type === clusterEventSeen) return takeEvent(turn, input);
  if (input.type === alertReceived) takeAlert(turn, input);
  if (input.type === objectObserved) {
    const { suspect: key, state, detail, after } = input.data;
    const suspect = suspectAt(turn.state, key, input.time);
    if (!suspect?.failing) return true;
    const cue = { id: input.id, reason: suspect.family };
    // A sighting since the look says more than the look.
    if (state === "recovered" && suspect.sightedAt <= after)
      recover(turn, cue, suspect, detail, input.time);
    if (state === "failing" && suspect.gate)
      turn.sight(cue, { suspect, time: input.time, confirmed: true });
  }
  return true;
}

function takeEvent(
  turn: Turn,
  input: Extract<ClusterInput, { type: typeof clusterEventSeen }>,
): boolean {
  const { config, state } = turn;
  const { data: event, cluster, namespace, workload, time, id } = input;
  const { reason, count, last_seen, object } = event;
  const source = `${cluster}/${event.uid}`;
  const seen = state.seen.get(source);
  // A relist, a restart and a second replica all bring an Event again.
  if (seen && count <= seen.count && last_seen <= seen.time) return true;
  const cue: Cue = { id, reason, seen: [source, count, last_seen] };
  const find = (family: string) => suspectAt(state, suspectKey(cluster, object.uid, family), time);
  if (scaleUpReasons.includes(reason)) {
    const trusted = event.component === "cluster-autoscaler";
    const gate = trusted ? "scaleup_mark" : "scaleup_mark_reporter";
    const why = trusted
      ? "the autoscaler's verdict is noted"
      : "it does not come from the autoscaler";
    const scaleUp: [string, boolean] = [`${cluster}/${object.uid}`, reason === scaleUpReasons[0]];
    const data = {
      decision: "filtered",
      gate,
      why,
      reason,
      seen: cue.seen,
      scaleUp: trusted ? scaleUp : undefined,
      at: time,
    } as const;
    turn.add({ type: triageDecided, causationid: id, cluster, namespace, workload, data });
    return true;
  }
  const mended = find(recoveries.get(reason) ?? "");
  // With several containers, the image that was pulled may not be the one that failed.
  const sameImage =
    reason !== "Pulled" || mended?.message.includes(/"[^"]+"/.exec(event.message)?.[0] ?? "");
  if (mended?.failing && last_seen >= mended.lastSeen.replace(/\d{3}Z$/, "000Z") && sameImage) {
    recover(turn, cue, mended, `${reason}: ${event.message.slice(0, 200)}`, time);
    return true;
  }
  if (!config.reasons.includes(reason)) return false;
  const family = familyOf(config, event);
  const before = find(family);
  if (before && !before.failing && last_seen <= before.lastSeen) {
    const why = "it is from before the recovery";
    turn.decided(cue, before, { decision: "filtered", gate: "stale", why, at: time });
  } else turn.sight(cue, { suspect: eventSuspect(config, input, event, family, before), time });
  return true;
}

function takeAlert(turn: Turn, input: Extract<ClusterInput, { type: typeof alertReceived }>): void {
  const { data: alert, cluster, time, id } = input;
  const source = `${cluster}/${alert.fingerprint}`;
  const stage = alert.status === "firing" ? 1 : 2;
  const seen = turn.state.seen.get(source);
  if (seen && alert.starts_at < seen.time) return;
  const same = seen?.time === alert.starts_at;
  if (same && (seen.count === 2 || (stage === 1 && elapsedMs(seen.at, time) < alertEchoMs))) return;
  const cue: Cue = { id, reason: alert.name, seen: [source, stage, alert.starts_at] };
  const before = suspectAt(turn.state, suspectKey(cluster, alert.fingerprint, alert.name), time);
  const suspect = alertSuspect(input, alert, before);
  if (stage === 1) turn.sight(cue, { suspect, time });
  else recover(turn, cue, before ?? suspect, "the alert is resolved", time);
}

function recover(turn: Turn, cue: Cue, suspect: Suspect, why: string, at: string): void {
  const lifts = suspect.gate || undefined;
  turn.decided(
    cue,
    { ...suspect, failing: false, gate: "" },
    { decision: "recovered", why, lifts, at },
  );
}

/** What failed again while the record was being closed gets a new incident, and is not lost. */
function close(turn: Turn, { record, time, byTriage }: Closure): void {
  const incident = turn.state.incidents.get(record);
  if (!incident) return;
  turn.add({ type: incidentEnded, record, cluster: incident.cluster, data: { why: "closed" } });
  if (incident.failing === 0 || !(byTriage || incident.sightedAt > time)) return;
  const overtaken = [...turn.state.suspects].filter(
    ([, suspect]) =>
      suspect.incident === record && suspect.failing && (byTriage || suspect.sightedAt > time),
  );
  for (const [key, suspect] of overtaken.slice(0, 50)) {
    turn.sight(
      { id: `${record} ${key}`.slice(0, 256), reason: suspect.family },
      { suspect, time: suspect.sightedAt },
    );
  }
}

function tick(turn: Turn, time: string): void {
  const { config, state } = turn;
  for (const [record, incident] of [...state.incidents]) {
    if (turn.facts.length >= maxFactsPerTick) break;
    const { family, wellSince, cluster } = incident;
    const silentMs = elapsedMs(incident.sightedAt, time);
    if (wellSince && !incident.toldRecovery) {
      if (elapsedMs(wellSince, time) < config.recovery.hold) continue;
      const surplus = incident.notes > config.maxSymptoms + 2 || undefined;
      turn.note(record, {
        kind: "recovery",
        family,
        surplus,
        text: `Recovered: nothing has failed since ${wellSince}.`,
      });
    } else if (silentMs > config.window) {
      turn.add({ type: incidentEnded, record, cluster, data: { why: "silent" } });
    } else if (!wellSince && !incident.followedUp && silentMs >= config.followUpAfter) {
      const text = `Nothing new since ${incident.sightedAt}, and no sign of recovery.`;
      turn.note(record, { kind: "follow-up", family, text });
    }
  }
  const [oldest] = state.digest;
  if (!oldest || elapsedMs(oldest[1].since, time) < config.digestAfter) return;
  const held = Array.from(state.digest, ([, { since, ...line }]) => line).sort(
    (a, b) => b.count - a.count,
  );
  const lines = held.slice(0, maxDigestLines);
  turn.add({
    type: triageDigested,
    data: { since: oldest[1].since, lines, more: held.length - lines.length },
  });
}
