import { AckPolicy, DeliverPolicy, nanos } from "nats";
import type { Effect } from "../schemas/effects.ts";
import type { Envelope, Origin, StreamName } from "../schemas/envelope.ts";
import { messageOf } from "../schemas/errors.ts";
import { Aggregates } from "./aggregates.ts";
import { consumerPrefix, type Effects, Reactors, shard } from "./brakes.ts";
import { type EffectCommand, effectsOf, type Pending } from "./effects.ts";
import { keepTrying } from "./failures.ts";
import type { Log } from "./log.ts";
import { withPayload } from "./payloads.ts";
import { commitOf } from "./read.ts";

const pollMs = 100;

export interface ReactorKind<Input> {
  name: string;
  stream: StreamName;
  filter?: string;
  /** The event types that `plan` is asked about. */
  types: readonly string[];
  /** Pure: what should be made true because of this event. */
  plan(event: Envelope): Effect<Input>[];
  /** Makes it true if it is not yet. It may run again after a crash, so it must look first. */
  ensure(
    effect: Effect<Input>,
    signal: AbortSignal,
    attempt: number,
    origin: Origin,
  ): Promise<unknown>;
  /** It changes nothing outside fleetlog, and so runs in observe-only mode too. */
  internal?: boolean;
  /** How long one attempt may take. After that another replica takes over. */
  leaseMs?: number;
  firstRetryMs?: number;
  maxAttempts?: number;
  concurrency?: number;
}

/** Thrown by `ensure` when the platform says how long to wait, or that no attempt can succeed. */
export class EffectFailure extends Error {
  constructor(
    message: string,
    readonly retry: { afterMs: number } | "never",
  ) {
    super(message);
  }
}

/**
 * Acts on the outside world. A durable consumer, which starts at the end of the stream, turns
 * events into intents; workers on any replica lease those, carry them out and log the outcome.
 */
export class Reactor<Input> {
  readonly #kind: Required<Omit<ReactorKind<Input>, "filter">> & { filter?: string };
  readonly #effects: Effects;
  readonly #observed: boolean;
  readonly #working = new Map<string, Promise<void>>();
  readonly #stopping = new AbortController();
  readonly #consuming: Promise<void>;
  readonly #timer = setInterval(() => this.#startDueEffects(), pollMs);
  #subscribed = false;

  constructor(
    private readonly log: Log,
    kind: ReactorKind<Input>,
  ) {
    this.#kind = {
      leaseMs: 60_000,
      firstRetryMs: 1000,
      maxAttempts: 20,
      concurrency: 8,
      internal: false,
      ...kind,
    };
    if (Reactors.of(log).hosted.has(kind.name))
      throw new Error(`two reactors are named ${kind.name}`);
    this.#effects = new Aggregates(log, effectsOf(kind.name));
    this.#observed = log.observeOnly && !kind.internal;
    Reactors.of(log).hosted.set(kind.name, this.#effects);
    this.#effects.on("commit", () => this.#startDueEffects());
    const context = { logger: log.logger, signal: this.#stopping.signal };
    this.#consuming = keepTrying(`reactor ${kind.name}`, context, () => this.#consume());
  }

  /** Whether every event from now on is sure to be seen. */
  get isReady(): boolean {
    return this.#subscribed && this.#effects.isReady;
  }

  assertReady(): void {
    this.#effects.assertReady();
    if (!this.#subscribed) throw new Error(`reactor ${this.#kind.name} is starting`);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    Reactors.of(this.log).hosted.delete(this.#kind.name);
    clearInterval(this.#timer);
    await Promise.all([this.#consuming, ...this.#working.values()]);
    await this.#effects.stop();
  }

  async #consume(): Promise<void> {
    const { name, stream, filter } = this.#kind;
    const { signal } = this.#stopping;
    const { client, manager, lost } = await this.log.nextSession(signal);
    const info = await manager.consumers.add(stream, {
      durable_name: consumerPrefix + name,
      filter_subject: filter,
      deliver_policy: DeliverPolicy.New,
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(5000),
      // One commit at a time among all replicas, so that intents keep the order of their causes.
      max_ack_pending: 1,
    });
    // A pull that was with a leader that has died is noticed only by its heartbeats.
    const pulls = { max_messages: 1, expires: 4000, idle_heartbeat: 1000 };
    const messages = await client.consumers.getPullConsumerFor(info).consume(pulls);
    const close = () => void messages.close();
    for (const ending of [signal, lost]) ending.addEventListener("abort", close);
    this.#subscribed = true;
    try {
      if (signal.aborted) return;
      for await (const message of messages) {
        const commit = await commitOf(this.log, stream, message.seq, message);
        const events = commit.mayHold(this.#kind.types) ? commit.decode() : [];
        await Promise.all((await this.#plan(events)).map((request) => request()));
        message.ack();
      }
      lost.throwIfAborted();
    } finally {
      for (const ending of [signal, lost]) ending.removeEventListener("abort", close);
      close();
    }
  }

  async #plan(events: (Envelope | Error)[]) {
    const requests = [];
    for (const stored of events) {
      if (stored instanceof Error || !this.#kind.types.includes(stored.type)) continue;
      const origin = {
        actor: `fleetlog:${this.#kind.name}`,
        onbehalfof: stored.onbehalfof ?? stored.actor,
        correlationid: stored.correlationid,
        causationid: stored.id,
        traceparent: stored.traceparent,
      };
      for (const request of await this.#effectsOf(stored)) {
        const command = { request, record: stored.record, observed: this.#observed };
        requests.push(() => this.#effects.execute(shard, command, origin, stored.time));
      }
    }
    return requests;
  }

  /** An event that can never be planned must not hold up those behind it. */
  async #effectsOf(stored: Envelope): Promise<Effect<Input>[]> {
    const event = await withPayload(this.log, stored);
    try {
      if (event instanceof Error) throw event;
      return this.#kind.plan(event);
    } catch (error) {
      this.log.logger.error(`reactor ${this.#kind.name} skipped ${stored.id}: ${messageOf(error)}`);
      return [];
    }
  }

  #startDueEffects(): void {
    const state = this.#effects.peek(shard)?.state;
    if (!state || !this.#effects.isReady || this.#stopping.signal.aborted) return;
    if (this.#observed || state.paused.get("reactor")) return;
    const now = new Date().toISOString();
    for (const [target, [key = ""]] of state.queues) {
      if (this.#working.size >= this.#kind.concurrency) return;
      const pending = state.pending.get(key);
      if (!pending || pending.dueAt > now || this.#working.has(target)) continue;
      const work = this.#attempt(pending)
        .catch((error) => this.log.logger.debug(`effect ${key}: ${messageOf(error)}`))
        .then((made) => {
          this.#working.delete(target);
          // Otherwise the poll tries again, which keeps a log that refuses from being hammered.
          if (made) this.#startDueEffects();
        });
      this.#working.set(target, work);
    }
  }

  /** Whether this replica made an attempt, and logged its outcome. */
  async #attempt({ effect, origin, record }: Pending): Promise<boolean> {
    const { name, leaseMs } = this.#kind;
    const execute = (command: EffectCommand) => this.#effects.execute(shard, command, origin);
    // Started before the lease, so that it ends before the lease does.
    const deadline = new AbortController();
    const abort = () => deadline.abort(new Error("the attempt was cut short"));
    const timer = setTimeout(abort, leaseMs);
    const untilMs = performance.now() + leaseMs;
    this.#stopping.signal.addEventListener("abort", abort);
    try {
      const attempt = await execute({ lease: effect.key, leaseMs });
      // A replica that was frozen may hear of a lease that has run out before its timer fires.
      if (attempt === 0 || performance.now() >= untilMs) return false;
      const startMs = Date.now();
      const outcome = await this.#kind
        .ensure(effect as Effect<Input>, deadline.signal, attempt, origin)
        .then(
          (result): EffectCommand => ({ succeed: effect.key, attempt, result }),
          (error): EffectCommand => ({
            fail: effect.key,
            attempt,
            reason: messageOf(error).slice(0, 1000),
            retryMs: this.#retryMs(attempt, error),
          }),
        );
      const failed = "fail" in outcome;
      Reactors.of(this.log).emit("attempt", {
        reactor: name,
        origin,
        record,
        attempt,
        startMs,
        failed,
      });
      await execute(outcome);
      return true;
    } finally {
      clearTimeout(timer);
      this.#stopping.signal.removeEventListener("abort", abort);
    }
  }

  #retryMs(attempt: number, error: unknown): number | undefined {
    const retry = error instanceof EffectFailure ? error.retry : undefined;
    // Being told to wait is not a failure that counts.
    if (retry === "never" || (!retry && attempt >= this.#kind.maxAttempts)) return undefined;
    return retry?.afterMs ?? Math.min(300_000, this.#kind.firstRetryMs * 2 ** (attempt - 1));
  }
}
