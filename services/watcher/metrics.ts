import { basename } from "node:path";
import { Counter, Gauge, type Registry } from "prom-client";
import type { Stored } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { type Decided, type TriageFact, triageDecided } from "../../schemas/triage.ts";
import type { Found } from "../runtime/clusters.ts";
import type { ClusterWatch } from "./cluster-watch.ts";
import type { Fleet } from "./fleet.ts";
import type { IncidentChange } from "./reactor.ts";
import type { TriageState } from "./state.ts";

const prefix = "k8s_event_watcher_";
const place = ["cluster", "project", "location"];
const maxLabelValues = 200;

const counters = {
  events_seen: ["Events put in the log.", "reason"],
  events_filtered: ["Events that a gate held back.", "gate"],
  events_injected: ["Events and alerts that opened an incident.", "reason", "namespace"],
  events_deduped: ["Repeats of what an incident already has.", "reason", "namespace"],
  events_folded: ["Events and alerts folded into an open incident.", "reason", "namespace"],
  events_quota_suppressed: [
    "Warnings left for the digest by the daily cap.",
    "reason",
    "namespace",
  ],
  events_policy_filtered: ["Events that were not warnings.", "reason", "namespace"],
  events_policy_reopened: [
    "Warnings let in after an event that was not one.",
    "reason",
    "namespace",
  ],
  inject_errors: ["Failed attempts to write an incident's record.", "reason", "http_code"],
  session_creates: ["Attempts to start an incident's record.", "outcome"],
  settle_outcomes: ["What became of faults that were left to settle.", "reason", "outcome"],
  followups: ["Follow-ups on silent incidents.", "reason", "outcome"],
  triage_sessions: ["Incidents whose record was started."],
} as const;
type Name = keyof typeof counters;

const byDecision: Partial<Record<Decided["decision"], Name>> = {
  opened: "events_injected",
  deduped: "events_deduped",
  folded: "events_folded",
  digested: "events_quota_suppressed",
};

export class WatcherMetrics {
  readonly #counters = new Map<Name, Counter>();
  readonly #values = new Map<string, Set<string>>();
  readonly #discoveryErrors: Counter;

  constructor(
    registry: Registry,
    private readonly fleet: () => Fleet,
    state: () => TriageState | undefined,
  ) {
    const registers = [registry];
    for (const [name, [help, ...labels]] of Object.entries(counters)) {
      const labelNames = [...place, ...labels];
      this.#counters.set(
        name as Name,
        new Counter({ name: `${prefix}${name}_total`, help, labelNames, registers }),
      );
    }
    const help = "Kubeconfigs that could not be used.";
    this.#discoveryErrors = new Counter({
      name: `${prefix}cluster_discovery_errors_total`,
      help,
      labelNames: ["profile"],
      registers,
    });
    const gauge = (name: string, help: string, measure: (watch: ClusterWatch) => number) =>
      new Gauge({
        name: prefix + name,
        help,
        labelNames: place,
        registers,
        collect() {
          this.reset();
          for (const watch of fleet().watches) this.set(labelsOf(watch.found), measure(watch));
        },
      });
    gauge("cluster_up", "1 while the cluster's watch is alive.", ({ upSinceMs }) =>
      Number(upSinceMs !== undefined),
    );
    gauge(
      "active_incidents",
      "Open incidents that began in the cluster.",
      ({ found }) =>
        [...(state()?.incidents ?? [])].filter(([, { cluster }]) => cluster === found.name).length,
    );
  }

  seen(found: Found, reason: string): void {
    this.#count("events_seen", found.name, { reason });
  }

  ignored(cluster: string): void {
    this.#count("events_filtered", cluster, { gate: "reason" });
  }

  discoveryFailed(file: string): void {
    this.#discoveryErrors.inc({ profile: this.#bounded("profile", basename(file)) });
  }

  decided(event: Stored<TriageFact>): void {
    if (event.type !== triageDecided) return;
    const { cluster = "", namespace = "" } = event;
    const { decision, gate, reason, lifts } = event.data;
    const name = gate === "info" ? "events_policy_filtered" : byDecision[decision];
    if (name) this.#count(name, cluster, { reason, namespace });
    else if (gate) this.#count("events_filtered", cluster, { gate });
    if (lifts === "info" && decision !== "recovered")
      this.#count("events_policy_reopened", cluster, { reason, namespace });
    if (lifts !== "settle") return;
    this.#count("settle_outcomes", cluster, {
      reason,
      outcome: decision === "recovered" ? "self_resolved" : "forwarded",
    });
  }

  written({ kind, cluster, family: reason }: IncidentChange, error?: unknown): void {
    if (error)
      this.#count("inject_errors", cluster, {
        reason,
        http_code: String(error instanceof FleetlogError ? error.status : 0),
      });
    if (kind === "follow-up")
      this.#count("followups", cluster, { reason, outcome: error ? "error" : "sent" });
    if (kind !== "opening") return;
    this.#count("session_creates", cluster, { outcome: error ? "error" : "ok" });
    if (!error) this.#count("triage_sessions", cluster, {});
  }

  #count(name: Name, cluster: string, extra: Record<string, string>): void {
    const found = this.fleet().find(cluster);
    const labels: Record<string, string> = found
      ? labelsOf(found)
      : { cluster: this.#bounded("cluster", cluster), project: "", location: "" };
    for (const [label, value] of Object.entries(extra)) labels[label] = this.#bounded(label, value);
    this.#counters.get(name)?.inc(labels);
  }

  /** Whoever can create an Event chooses its reason, so each label has only so many values. */
  #bounded(label: string, value: string): string {
    const values = this.#values.getOrInsertComputed(label, () => new Set());
    if (values.size < maxLabelValues && value.length <= 253) values.add(value);
    return values.has(value) ? value : "other";
  }
}

function labelsOf({ name, project, location }: Found) {
  return {
    cluster: project ? name.slice(`gke_${project}_${location}_`.length) : name,
    project,
    location,
  };
}
