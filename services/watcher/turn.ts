import { hash } from "node:crypto";
import {
  type Decided,
  incidentNoted,
  incidentOpened,
  type Note,
  type Suspect,
  type TriageConfig,
  type TriageFact,
  triageDecided,
} from "../../schemas/triage.ts";
import { draftOf } from "../../streams/index.ts";
import { admission, anyNodeCause } from "./admission.ts";
import { evolve } from "./evolve.ts";
import type { Sighting } from "./gates.ts";
import { incidentClass, type TriageState } from "./state.ts";
import { blankSuspect, causesOf, isGraver, suspectKey, symptomOf, topicOf } from "./suspects.ts";

/** The input that a decision answers. */
export interface Cue extends Pick<Decided, "reason" | "seen"> {
  id: string;
}

function changesOf(before: Suspect | undefined, suspect: Suspect): Partial<Suspect> {
  const changes: Record<string, unknown> = {};
  for (const name in suspect) {
    const value = suspect[name as keyof Suspect];
    // JSON has no undefined, so a property that has gone is given as null.
    if (value !== before?.[name as keyof Suspect]) changes[name] = value ?? null;
  }
  return changes;
}

/** The facts of one command. Each is applied to a draft, so that the next is decided after it. */
export class Turn {
  readonly facts: TriageFact[] = [];
  readonly state: TriageState;

  constructor(
    readonly config: TriageConfig,
    state: TriageState,
  ) {
    this.state = draftOf(state);
  }

  add(fact: TriageFact): void {
    this.facts.push(fact);
    evolve(this.state, fact);
  }

  /** Logs a decision about a suspect, together with what it now is. */
  decided({ id, reason, seen }: Cue, suspect: Suspect, decided: Omit<Decided, "reason">): void {
    const { cluster, namespace, workload, incident } = suspect;
    const key = suspectKey(cluster, suspect.uid, suspect.family);
    const record = this.state.incidents.get(incident) && incident;
    const changes = changesOf(this.state.suspects.get(key), suspect);
    const { decision, gate, why, causes, lifts, at } = decided;
    const data: Decided = {
      decision,
      gate,
      why,
      reason,
      seen,
      suspect: [key, changes],
      causes,
      lifts,
      at,
    };
    this.add({ type: triageDecided, causationid: id, cluster, namespace, workload, record, data });
  }

  sight(cue: Cue, sighting: Sighting): void {
    const { suspect, time } = sighting;
    const {
      incident: existing,
      decision,
      gate,
      why,
    } = admission(this.config, this.state, sighting, cue.reason);
    const incident = decision === "opened" ? this.#open(cue, sighting) : existing;
    const joins = decision === "opened" || decision === "folded";
    const causes = joins ? causesOf(suspect).map(({ key }) => key) : undefined;
    if (joins && suspect.kind === "Node") causes?.push(anyNodeCause(suspect.cluster));
    // A sighting that is out of scope changes nothing about a member of an incident.
    const stays = !incident && this.state.incidents.get(suspect.incident);
    const stored = stays
      ? this.state.suspects.get(suspectKey(suspect.cluster, suspect.uid, suspect.family))
      : undefined;
    const next =
      stored ??
      Object.assign(blankSuspect(), suspect, { incident: incident ?? "", gate: gate ?? "" });
    if (existing) this.#describe(existing, suspect);
    this.decided(cue, next, {
      decision,
      gate,
      why,
      causes,
      lifts: (incident && suspect.gate) || undefined,
      at: time,
    });
  }

  note(record: string, note: Note): void {
    this.add({
      type: incidentNoted,
      record,
      cluster: this.state.incidents.get(record)?.cluster,
      data: note,
    });
  }

  #open({ id }: Cue, { suspect, time }: Sighting): string {
    const { cluster, namespace, workload, family, severity, name } = suspect;
    const suffix = hash("sha256", `${id} ${time}`).slice(0, 8);
    const record = `${incidentClass}/inc-${time.slice(0, 10).replaceAll("-", "")}-${suffix}`;
    const [{ key: cause, label }] = causesOf(suspect);
    const affected = workload ?? (suspect.node ? label : name);
    const data = {
      severity,
      cause,
      family,
      affected,
      text: symptomOf(suspect),
      topic: topicOf(suspect),
      at: time,
    };
    this.add({ type: incidentOpened, causationid: id, record, cluster, namespace, workload, data });
    return record;
  }

  /** One symptom for each workload and family, up to a bound; and always one if it got worse. */
  #describe(record: string, suspect: Suspect): void {
    const incident = this.state.incidents.get(record);
    if (!incident) return;
    const { family } = suspect;
    const room = this.config.maxSymptoms - incident.notes;
    const graver = isGraver(suspect.severity, incident.severity);
    if (room < 1 && !graver) return;
    const topic = topicOf(suspect);
    const text = symptomOf(suspect);
    if (graver) {
      this.note(record, { kind: "escalation", family, topic, text: `Now critical. ${text}` });
    } else if (room === 1 && !incident.topics.includes(topic)) {
      this.note(record, {
        kind: "symptom",
        family,
        text: "There are more symptoms; see k8s_events and alerts in SQL.",
      });
    } else if (room > 1 && (incident.toldRecovery || !incident.topics.includes(topic))) {
      const [shared, own] = causesOf(suspect);
      const spreads =
        own &&
        this.state.causes.get(shared.key) === record &&
        this.state.causes.get(own.key) !== record;
      this.note(record, {
        kind: "symptom",
        family,
        topic,
        text,
        affected: spreads ? shared.label : undefined,
      });
    }
  }
}
