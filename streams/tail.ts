import type { EventEmitter } from "node:events";
import type { Fact, Stored } from "../schemas/envelope.ts";
import { messageOf } from "../schemas/errors.ts";
import { later } from "../schemas/time.ts";
import type { AggregateKind } from "./aggregate.ts";
import type { Commit } from "./commit.ts";
import { keepTrying, unavailable } from "./failures.ts";
import type { Log, Session } from "./log.ts";
import { type Cursor, headOf, lastSequence, whyDiverged } from "./lookups.ts";
import { masksOf } from "./masks.ts";
import { readCommits } from "./read.ts";
import { type Snapshot, Snapshots } from "./snapshots.ts";
import type { Tables } from "./state.ts";

const catchUpTimeoutMs = 3000;

export interface Instance<State> {
  name: string;
  subject: string;
  state: State;
  /** Of the last commit applied. */
  sequence: number;
  time: string;
  inFlight?: { id: string; events: Stored<Fact>[]; landed: boolean };
}

export type TailEvents<F extends Fact> = {
  /** An index is empty where the commit held something that is not an event. */
  commit: [name: string, sequence: number, events: (Stored<F> | undefined)[]];
  /** The state was replaced: whatever was derived from it is void. */
  reset: [];
};

type Kind<State extends Tables<State>, F extends Fact> = Omit<
  AggregateKind<State, never, F, unknown>,
  "decide"
>;

/** Keeps the aggregates of a kind equal to the log: from a snapshot, then commit by commit. */
export class Tail<State extends Tables<State>, F extends Fact> {
  instances = new Map<string, Instance<State>>();
  /** Every commit of the kind up to here has been applied. */
  sequence = 0;
  /** The furthest commit applied. Our own commits are applied ahead of the tail. */
  #furthest: Cursor | undefined;
  /** The last mask that the state was read under. */
  #masked = 0;
  #readyIn: Session | undefined;
  readonly #waiters = new Set<() => void>();
  readonly #snapshots: Snapshots;
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;

  constructor(
    private readonly log: Log,
    private readonly kind: Kind<State, F>,
    private readonly emitter: EventEmitter<TailEvents<F>>,
  ) {
    this.#snapshots = new Snapshots(log, kind);
    const context = { logger: log.logger, signal: this.#stopping.signal };
    this.#running = keepTrying(`following ${kind.name}`, context, () => this.#follow());
  }

  get isReady(): boolean {
    return this.#readyIn?.lost.aborted === false;
  }

  assertReady(): void {
    if (this.#readyIn !== this.log.session) throw unavailable(`still loading ${this.kind.name}`);
  }

  instance(subject: string): Instance<State> {
    let instance = this.instances.get(subject);
    if (!instance) {
      const token = subject.slice(this.kind.prefix.length + 1);
      const name = new URLSearchParams(`name=${token}`).get("name") ?? token;
      instance = { name, subject, state: this.kind.initial(), sequence: 0, time: "" };
      this.instances.set(subject, instance);
    }
    return instance;
  }

  /** The only way that visible state changes. A commit comes by its ack and by the tail. */
  apply(
    instance: Instance<State>,
    sequence: number,
    id: string,
    events: (Stored<F> | undefined)[],
  ) {
    if (sequence <= instance.sequence || this.instances.get(instance.subject) !== instance) return;
    for (const event of events) {
      if (!event) continue;
      try {
        this.kind.evolve(instance.state, event, sequence);
        instance.time = later(instance.time, event.time);
      } catch (error) {
        this.log.logger.error(
          `skipped event ${event.id} on ${instance.subject}: ${messageOf(error)}`,
        );
      }
    }
    instance.sequence = sequence;
    if (instance.inFlight?.id === id) instance.inFlight.landed = true;
    if (this.#furthest && sequence > this.#furthest.sequence) {
      this.#furthest = { logId: this.#furthest.logId, sequence, commitId: id };
    }
    this.emitter.emit("commit", instance.name, sequence, events);
  }

  /** Resolves when `reached` holds, which is checked as commits arrive. */
  async until(reached: () => boolean): Promise<void> {
    if (reached()) return;
    await new Promise<void>((resolve, reject) => {
      const timer = setTimeout(() => {
        this.#waiters.delete(check);
        reject(unavailable(`${this.kind.name} did not catch up in time`));
      }, catchUpTimeoutMs);
      const check = () => {
        if (!reached()) return;
        this.#waiters.delete(check);
        clearTimeout(timer);
        resolve();
      };
      this.#waiters.add(check);
    });
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
    await this.#snapshots.stop();
  }

  /** A mask over one of its events ends a round, and the next reads the state anew. */
  async #follow(): Promise<void> {
    const stopping = this.#stopping.signal;
    while (!stopping.aborted) {
      const session = await this.log.nextSession(stopping);
      const masks = await masksOf(this.log);
      const masked = masks.lastUnder(this.kind.prefix);
      const round = new AbortController();
      const end = () => round.abort();
      const endIfMasked = () => {
        if (masks.lastUnder(this.kind.prefix) === masked) return;
        this.#readyIn = undefined;
        end();
      };
      if (masked !== this.#masked) this.#readyIn = undefined;
      if (stopping.aborted) return;
      masks.on("added", endIfMasked);
      stopping.addEventListener("abort", end);
      await this.#read(session, masked, round.signal).finally(() => {
        masks.off("added", endIfMasked);
        stopping.removeEventListener("abort", end);
      });
    }
  }

  async #read(session: Session, masked: number, signal: AbortSignal): Promise<void> {
    const { log, kind } = this;
    const head = await headOf(log, kind.stream);
    const diverged = this.#furthest && (await whyDiverged(log, kind.stream, this.#furthest));
    if (diverged) log.logger.error(`reloading the ${kind.name} state, because ${diverged}`);
    if (diverged || !this.#furthest || masked !== this.#masked)
      await this.#load(head.logId, masked);
    // A place before the first commit is a place in any log.
    else this.#furthest = { ...this.#furthest, logId: head.logId };
    // Only in a stream that is shared: a filter that matches everything is slow on some servers.
    const filter = kind.prefix.includes(".") ? `${kind.prefix}.*` : undefined;
    const last = filter ? await lastSequence(log, kind.stream, filter) : head.last;
    if (this.sequence >= last && !signal.aborted) this.#readyIn = session;
    const range = { filter, after: this.sequence, signal };
    for await (const { items } of readCommits(log, kind.stream, range)) {
      for (const commit of items) this.#receive(commit);
      for (const check of this.#waiters) check();
      if (this.sequence < last || signal.aborted) continue;
      this.#readyIn = session;
      this.#snapshots.saveIfDue(() => this.#snapshot());
    }
  }

  #receive(commit: Commit): void {
    const { subject, sequence } = commit;
    this.sequence = sequence;
    this.#snapshots.countBytes(commit.bytes);
    const instance = this.instance(subject);
    if (sequence <= instance.sequence) return;
    const { id } = commit;
    const events = instance.inFlight?.id === id ? instance.inFlight.events : this.#decode(commit);
    this.apply(instance, sequence, id, events as (Stored<F> | undefined)[]);
  }

  #decode(commit: Commit) {
    return commit.decode().map((event) => {
      if (!(event instanceof Error)) return event;
      this.log.logger.error(`skipped in commit ${commit.sequence} on ${commit.subject}: ${event}`);
      return undefined;
    });
  }

  async #load(logId: string, masked: number): Promise<void> {
    const snapshot = await this.#snapshots.load(masked);
    this.#masked = masked;
    this.instances = new Map();
    this.sequence = snapshot?.after ?? 0;
    this.#furthest = snapshot?.cursor ?? { logId, sequence: 0, commitId: "" };
    for (const { subject, sequence, time, tables } of snapshot?.instances ?? []) {
      const instance = Object.assign(this.instance(subject), { sequence, time });
      for (const name in instance.state) {
        for (const [key, value] of tables[name] ?? []) instance.state[name].set(key, value);
      }
    }
    this.emitter.emit("reset");
  }

  /** Taken in one go; the values never change, so it can be written out at leisure. */
  #snapshot(): Snapshot {
    const instances = [...this.instances.values()].map(({ subject, sequence, time, state }) => {
      this.kind.compact?.(state, time);
      const tables: Record<string, [string, unknown][]> = {};
      for (const name in state) tables[name] = [...state[name]];
      return { subject, sequence, time, tables };
    });
    return {
      cursor: this.#furthest as Cursor,
      after: this.sequence,
      masked: this.#masked,
      instances,
    };
  }
}
