import { later } from "../../schemas/time.ts";
import {
  type Decided,
  incidentEnded,
  incidentNoted,
  incidentOpened,
  type Note,
  type Suspect,
  type TriageFact,
  triageAdvanced,
  triageDecided,
  triageDigested,
  triageMuted,
  triageUnmuted,
} from "../../schemas/triage.ts";
import type { TriageState } from "./state.ts";
import { blankSuspect, symptomOf, topicOf } from "./suspects.ts";

/** It takes nothing from the configuration, so a changed one leaves the past as it was. */
export function evolve(state: TriageState, fact: TriageFact): void {
  switch (fact.type) {
    case triageDecided:
      evolveDecided(state, fact.data);
      break;
    case triageAdvanced:
      state.cursor.set("CLUSTER", { logId: fact.data.log_id, through: fact.data.through });
      break;
    case triageMuted:
      state.mutes.set(fact.data.id, fact.data);
      break;
    case triageUnmuted:
      state.mutes.delete(fact.data.id);
      break;
    case triageDigested:
      for (const [topic] of [...state.digest]) state.digest.delete(topic);
      break;
    case incidentOpened: {
      const { family, severity, topic = "", at } = fact.data;
      const times = { openedAt: at, sightedAt: at };
      state.incidents.set(fact.record, {
        cluster: fact.cluster ?? "",
        family,
        severity,
        ...times,
        failing: 0,
        topics: [topic],
        notes: 1,
      });
      const day = at.slice(0, 10);
      if (severity !== "critical") state.warnings.set(day, (state.warnings.get(day) ?? 0) + 1);
      break;
    }
    case incidentNoted:
      evolveNoted(state, fact.record, fact.data);
      break;
    case incidentEnded:
      state.incidents.delete(fact.record);
  }
}

function evolveNoted(state: TriageState, record: string, { kind, topic }: Note): void {
  const incident = state.incidents.get(record);
  if (!incident) return;
  const next = { ...incident, notes: incident.notes + 1 };
  if (topic && !next.topics.includes(topic)) next.topics = [...next.topics, topic];
  if (kind === "escalation") next.severity = "critical";
  if (kind === "follow-up") next.followedUp = true;
  if (kind === "recovery") next.toldRecovery = true;
  state.incidents.set(record, next);
}

function evolveDecided(state: TriageState, decided: Decided): void {
  const { seen, scaleUp, at } = decided;
  if (seen) state.seen.set(seen[0], { count: seen[1], time: seen[2], at });
  if (scaleUp) state.scaleUps.set(scaleUp[0], { granted: scaleUp[1], at });
  if (!decided.suspect) return;
  const [key, changes] = decided.suspect;
  const before = state.suspects.get(key);
  const suspect = Object.assign(blankSuspect(), before, changes);
  for (const name in changes) {
    if (changes[name as keyof Suspect] === null) Object.assign(suspect, { [name]: undefined });
  }
  state.suspects.set(key, suspect);
  for (const cause of decided.causes ?? []) state.causes.set(cause, suspect.incident);
  if (before?.failing) countFailing(state, before, -1, at);
  if (suspect.failing) countFailing(state, suspect, 1, at);
  if (decided.decision !== "digested") return;
  const topic = topicOf(suspect);
  const line = state.digest.get(topic) ?? { topic, text: symptomOf(suspect), count: 0, since: at };
  state.digest.set(topic, { ...line, count: line.count + 1 });
}

function countFailing(state: TriageState, suspect: Suspect, change: 1 | -1, at: string): void {
  const incident = state.incidents.get(suspect.incident);
  if (!incident) return;
  const failing = incident.failing + change;
  const sightedAt = later(incident.sightedAt, suspect.sightedAt);
  const wellSince = failing === 0 ? at : undefined;
  const changes = { failing, sightedAt, wellSince, toldRecovery: undefined };
  state.incidents.set(suspect.incident, Object.assign({}, incident, changes));
}
