import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { objectObserved } from "../../schemas/cluster.ts";
import { elapsedMs } from "../../schemas/time.ts";
import type { Suspect, TriageConfig } from "../../schemas/triage.ts";
import { type Appender, keepTrying, subjectOf } from "../../streams/index.ts";
import { KubernetesError } from "../runtime/kubernetes.ts";
import { listCollection } from "../runtime/kubernetes-watch.ts";
import { admission } from "./admission.ts";
import type { ClusterWatch } from "./cluster-watch.ts";
import { type Health, healthOf, type Inspected } from "./health.ts";
import { shard, type Triage } from "./kind.ts";
import { suspectAt, type TriageState } from "./state.ts";

/** Up to this many objects of a namespace are asked for by name; more, by one list. */
const maxNamed = 10;

type Keyed = [key: string, Suspect];

/**
 * Looks at the pods and nodes that triage is concerned about, and logs what settles the matter.
 * Events cannot: most faults end without one, and the scheduler repeats its own only half-hourly.
 */
export class Prober {
  constructor(
    private readonly watch: ClusterWatch,
    private readonly context: { triage: Triage; appender: Appender; config: TriageConfig },
  ) {}

  run(signal: AbortSignal): Promise<void> {
    const { triage, config } = this.context;
    const trying = { logger: triage.log.logger, signal, maxPauseMs: config.intervals.probe };
    return keepTrying(`inspecting ${this.watch.found.name}`, trying, async () => {
      for (let tookMs = 0; ;) {
        // A large fault must not turn into a load on the API server.
        await sleep(Math.max(config.intervals.probe, tookMs * 10), undefined, { signal });
        const startMs = performance.now();
        const state = triage.peek(shard)?.state;
        if (state && this.watch.upSinceMs !== undefined) await this.#probe(state, signal);
        tookMs = performance.now() - startMs;
      }
    });
  }

  async #probe(state: TriageState, signal: AbortSignal): Promise<void> {
    const time = new Date().toISOString();
    for (const [path, suspects] of this.#concerns(state, time)) {
      const objects = path ? await this.#fetch(path, suspects, signal) : undefined;
      const observed = suspects.flatMap(([key, suspect]) => {
        const health = objects
          ? healthOf(this.context.config, suspect, objects.get(suspect.name), time)
          : this.#bySilence(suspect, time);
        // That a member of an incident is still failing is no news.
        const news = health?.state === "recovered" || (health && suspect.gate);
        return news ? [{ key, suspect, health }] : [];
      });
      while (observed.length > 0)
        await Promise.all(observed.splice(0, 500).map((one) => this.#append(one, time)));
    }
  }

  /** By collection: incidents' members, and those held back that a confirmation would let in. */
  #concerns(state: TriageState, time: string): Map<string, Keyed[]> {
    const concerns = new Map<string, Keyed[]>();
    for (const [key, suspect] of state.suspects) {
      const { cluster, kind, namespace = "", gate, family } = suspect;
      if (cluster !== this.watch.found.name || !suspect.failing || kind === "Alert") continue;
      const wouldEnter = () =>
        gate &&
        suspectAt(state, key, time) &&
        !admission(this.context.config, state, { suspect, time, confirmed: true }, family).gate;
      if (!state.incidents.get(suspect.incident) && !wouldEnter()) continue;
      const pods = /^[a-z0-9-]+$/.test(namespace) ? `/api/v1/namespaces/${namespace}/pods` : "";
      const path = kind === "Pod" ? pods : kind === "Node" ? "/api/v1/nodes" : "";
      concerns.getOrInsert(path, []).push([key, suspect]);
    }
    return concerns;
  }

  /** Undefined if we may not look. */
  async #fetch(path: string, suspects: Keyed[], signal: AbortSignal) {
    const names = new Set(suspects.map(([, { name }]) => name));
    const selectors =
      names.size > maxNamed
        ? [undefined]
        : [...names].map((name) => `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`);
    const found = new Map<string, Inspected>();
    try {
      for (const fieldSelector of selectors) {
        for await (const { objects } of listCollection<Inspected>(this.watch.cluster, path, {
          signal,
          fieldSelector,
        })) {
          for (const { metadata, spec, status } of objects) {
            if (names.has(metadata.name))
              found.set(metadata.name, { metadata, spec: { nodeName: spec?.nodeName }, status });
          }
        }
      }
      return found;
    } catch (error) {
      if (error instanceof KubernetesError && [403, 404].includes(error.status)) return undefined;
      throw error;
    }
  }

  /** Only silence that the watch was there to hear counts. */
  #bySilence({ sightedAt }: Suspect, time: string): Health {
    const listenedMs = performance.now() - (this.watch.upSinceMs ?? Number.POSITIVE_INFINITY);
    const quiet =
      Math.min(listenedMs, elapsedMs(sightedAt, time)) >= this.context.config.recovery.quiet;
    return quiet ? { state: "recovered", detail: `no Event since ${sightedAt}` } : undefined;
  }

  #append(
    { key, suspect, health }: { key: string; suspect: Suspect; health: Health },
    time: string,
  ) {
    const { cluster, namespace, workload, sightedAt: after } = suspect;
    // Replicas that see the same thing within the hour give it the same id.
    const digest = hash("sha256", `${key} ${health?.state} ${after} ${time.slice(0, 13)}`);
    const id = `${cluster}/observed/${digest.slice(0, 24)}`;
    const about = {
      source: "fleetlog/watcher",
      type: objectObserved,
      actor: "fleetlog:watcher",
      cluster,
      namespace,
      workload,
    };
    return this.context.appender.append(subjectOf("CLUSTER", cluster, "observations"), {
      id,
      ...about,
      data: { suspect: key, ...health, after },
    });
  }
}
