import { setTimeout as sleep } from "node:timers/promises";
import { classDefined, recordWritten } from "../../schemas/record-events.ts";
import { keepTrying } from "../../streams/index.ts";
import type { Archive } from "./archive.ts";
import { dueAtMs, systemActor, ttlMs } from "./expiry.ts";
import type { Classes } from "./kind.ts";
import { type ClassState, definitionOf } from "./state.ts";

const tickMs = 100;
const idsPerCommand = 200;

/** Turns the passing of time into events. Every replica does; the aggregate lets one count. */
export class Sweeper {
  /** By class: nothing is due before this. A class that is not here must be looked through. */
  readonly #quietUntilMs = new Map<string, number>();
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;

  constructor(
    private readonly classes: Classes,
    private readonly archive: Archive,
  ) {
    classes.on("reset", () => this.#quietUntilMs.clear());
    classes.on("commit", (name, _sequence, events) => {
      for (const event of events) {
        if (event?.type === classDefined) this.#quietUntilMs.delete(name);
        if (event?.type !== recordWritten || !event.data.expires_at) continue;
        this.#wakeBy(name, Date.parse(event.data.expires_at));
      }
    });
    const context = { logger: classes.log.logger, signal: this.#stopping.signal };
    this.#running = keepTrying("expiring leases and records", context, () => this.#run());
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
  }

  #wakeBy(name: string, timeMs: number): void {
    this.#quietUntilMs.set(name, Math.min(this.#quietUntilMs.get(name) ?? 0, timeMs));
  }

  async #run(): Promise<void> {
    for (;;) {
      await sleep(tickMs, undefined, { signal: this.#stopping.signal });
      if (!this.classes.isReady) continue;
      for (const [name, { state }] of this.classes.peekAll()) {
        if ((this.#quietUntilMs.get(name) ?? 0) > Date.now()) continue;
        await this.#sweep(name, state).catch((error) => {
          this.#quietUntilMs.delete(name);
          throw error;
        });
      }
    }
  }

  async #sweep(name: string, state: ClassState): Promise<void> {
    const due = this.#findDue(name, state);
    const origin = { actor: systemActor };
    while (due.length > 0 && !this.#stopping.signal.aborted) {
      const ids = due.splice(0, idsPerCommand);
      await this.classes.execute(name, { expire: ids }, origin);
      // Into the index first: an id that is in neither place could be written again.
      const archived = ids.flatMap((id) => {
        const record = state.records.get(id);
        return record?.archived ? [{ id, commits: record.commits.flat() }] : [];
      });
      await Promise.all(archived.map(({ id, commits }) => this.archive.put([name, id], commits)));
      if (archived.length === 0) continue;
      await this.classes.execute(name, { evict: archived.map(({ id }) => id) }, origin);
    }
  }

  #findDue(name: string, state: ClassState): string[] {
    const definition = definitionOf(state);
    const ttl = definition ? ttlMs(definition) : Number.POSITIVE_INFINITY;
    const nowMs = Date.now();
    const due: string[] = [];
    // A record that starts after this look cannot expire sooner.
    let nextMs = nowMs + ttl;
    for (const [id, record] of state.records) {
      const atMs = dueAtMs(record, ttl);
      if (atMs <= nowMs) due.push(id);
      nextMs = Math.min(nextMs, atMs);
    }
    // Looking through a large class may take a small share of the time, and no more.
    this.#quietUntilMs.set(name, Math.max(nextMs, nowMs + (Date.now() - nowMs) * 30));
    return due;
  }
}
