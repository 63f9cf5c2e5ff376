import { setTimeout as sleep } from "node:timers/promises";
import type { TriageConfig } from "../../schemas/triage.ts";
import { discover, type Found } from "../runtime/clusters.ts";
import { ClusterWatch, type WatchContext } from "./cluster-watch.ts";
import type { Triage } from "./kind.ts";
import { Prober } from "./prober.ts";

export interface FleetContext extends WatchContext {
  sources: readonly string[];
  ownName: string;
  config: TriageConfig;
  triage: Triage;
  onProblem(file: string): void;
}

/** A watch and a prober for each cluster. They share nothing, so a broken one slows no other. */
export class Fleet {
  readonly #members = new Map<string, { watch: ClusterWatch; stop(): Promise<unknown> }>();
  readonly #firstScan = Promise.withResolvers<void>();

  constructor(private readonly context: FleetContext) {}

  get watches(): ClusterWatch[] {
    return Array.from(this.#members.values(), ({ watch }) => watch);
  }

  find(name: string): Found | undefined {
    return this.#members.get(name)?.watch.found;
  }

  /** The watched cluster that an alert's label means; without a label, the only one there is. */
  async nameFor(label: string | undefined): Promise<string> {
    await this.#firstScan.promise;
    const names = [...this.#members.keys()];
    if (label && names.includes(label)) return label;
    const fitting = names.filter(
      (name) => !label || name.endsWith(`_${label}`) || name.endsWith(`/${label}`),
    );
    return (fitting.length === 1 && fitting[0]) || label?.slice(0, 120) || "default";
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#rescan();
      this.#firstScan.resolve();
      await sleep(this.context.config.intervals.rescan, undefined, { signal }).catch(() => {});
    }
    await Promise.all(Array.from(this.#members.values(), ({ stop }) => stop()));
  }

  async #rescan(): Promise<void> {
    const { sources, ownName, log, onProblem } = this.context;
    const { clusters, problems } = await discover(sources, ownName);
    for (const [file, problem] of problems) {
      log.logger.warn(`skipping ${file}: ${problem}`);
      onProblem(file);
    }
    for (const [name, { watch, stop }] of this.#members) {
      const { source, server } = watch.found;
      const same = clusters.some(
        (found) => found.name === name && found.source === source && found.server === server,
      );
      // A file that is caught half written does not end a watch that works.
      if (same || problems.has(source)) continue;
      this.#members.delete(name);
      await stop();
    }
    for (const found of clusters) if (!this.#members.has(found.name)) this.#join(found);
  }

  #join(found: Found): void {
    const stopping = new AbortController();
    const watch = new ClusterWatch(found, this.context);
    const running = Promise.all([
      watch.run(stopping.signal),
      new Prober(watch, this.context).run(stopping.signal),
    ]);
    const stop = () => {
      stopping.abort();
      return running;
    };
    this.#members.set(found.name, { watch, stop });
  }
}
