import { watchReached } from "../../schemas/cluster.ts";
import {
  type Appender,
  getCommit,
  type Log,
  lastSequence,
  subjectOf,
} from "../../streams/index.ts";
import type { Found } from "../runtime/clusters.ts";
import { Cluster } from "../runtime/kubernetes.ts";
import { watchCollection } from "../runtime/kubernetes-watch.ts";
import { keepConnected } from "../runtime/reconnecting.ts";
import { eventId, eventInput, type RawEvent } from "./inputs.ts";

const appendsAtOnce = 500;
const cursorEveryMs = 5000;
const idleCursorEveryMs = 120_000;
const maxPauseMs = 10_000;

export interface WatchContext {
  log: Log;
  appender: Appender;
  /** Ids known to be in the log. Only saves appending them again. */
  logged: { has(id: string): boolean; set(id: string, value: true): unknown };
  watchSeconds: number;
  onSeen(found: Found, reason: string): void;
}

/** Puts every Event of one cluster in the log, before any filter. */
export class ClusterWatch {
  readonly cluster: Cluster;
  /** Since when, by `performance.now()`, the watch has been alive. */
  upSinceMs: number | undefined;

  constructor(
    readonly found: Found,
    private readonly context: WatchContext,
  ) {
    this.cluster = new Cluster(found.source, found.context);
  }

  run(signal: AbortSignal): Promise<void> {
    const { logger } = this.context.log;
    const onChange = (upSinceMs?: number) => {
      this.upSinceMs = upSinceMs;
    };
    const options = { logger, signal, maxPauseMs, steadyMs: 1000, onChange };
    return keepConnected(`watching ${this.found.name}`, options, (setUp) =>
      this.#watch(signal, setUp),
    );
  }

  async #watch(signal: AbortSignal, setUp: (up: boolean) => void): Promise<void> {
    const { log, watchSeconds } = this.context;
    await log.nextSession(signal);
    let saved = { resourceVersion: await this.#loadCursor(), atMs: Number.NEGATIVE_INFINITY };
    let unsaved = false;
    const options = { resourceVersion: saved.resourceVersion, signal, watchSeconds };
    for await (const { objects, resourceVersion, live } of watchCollection<RawEvent>(
      this.cluster,
      "/api/v1/events",
      options,
    )) {
      setUp(live);
      unsaved ||= objects.length > 0 || !live;
      while (objects.length > 0)
        await Promise.all(objects.splice(0, appendsAtOnce).map((raw) => this.#append(raw)));
      // After its events, so that the cursor in the log is never ahead of them.
      const due = performance.now() - saved.atMs > (unsaved ? cursorEveryMs : idleCursorEveryMs);
      if (!resourceVersion || resourceVersion === saved.resourceVersion || !due) continue;
      await this.#saveCursor(resourceVersion);
      saved = { resourceVersion, atMs: performance.now() };
      unsaved = false;
    }
  }

  async #append(raw: RawEvent): Promise<void> {
    const { appender, logged, onSeen } = this.context;
    const { name } = this.found;
    const id = eventId(name, raw);
    if (logged.has(id)) return;
    await appender.append(subjectOf("CLUSTER", name, "events"), eventInput(name, raw));
    logged.set(id, true);
    onSeen(this.found, raw.reason ?? "");
  }

  get #cursorSubject(): string {
    return subjectOf("CLUSTER", this.found.name, "cursor");
  }

  async #loadCursor(): Promise<string | undefined> {
    const { log } = this.context;
    const sequence = await lastSequence(log, "CLUSTER", this.#cursorSubject);
    const last =
      sequence > 0 ? (await getCommit(log, "CLUSTER", sequence))?.decode().at(-1) : undefined;
    const data =
      last instanceof Error
        ? undefined
        : (last?.data as { resource_version?: string; server?: string });
    // A version means nothing to another cluster that has taken over the name.
    return data?.server === this.found.server ? data.resource_version : undefined;
  }

  async #saveCursor(resource_version: string): Promise<void> {
    const { name: cluster, server } = this.found;
    const id = `${cluster}/cursor/${resource_version}`;
    const about = {
      source: "fleetlog/watcher",
      type: watchReached,
      actor: "fleetlog:watcher",
      cluster,
    };
    await this.context.appender.append(this.#cursorSubject, {
      id,
      ...about,
      data: { resource_version, server },
    });
  }
}
