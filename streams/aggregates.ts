import { EventEmitter } from "node:events";
import type { Fact, Origin, Stored } from "../schemas/envelope.ts";
import { FleetlogError } from "../schemas/errors.ts";
import { type AggregateKind, type Plan, planCommit, type Request } from "./aggregate.ts";
import { Batcher, type Round } from "./batcher.ts";
import { subjectToken } from "./definitions.ts";
import type { Log } from "./log.ts";
import { lastSequence } from "./lookups.ts";
import { outcomeUnknown, publish } from "./publish.ts";
import type { Tables } from "./state.ts";
import { type Instance, Tail, type TailEvents } from "./tail.ts";

/** How long a request may go on losing to other replicas. */
const maxContentionMs = 10_000;

type Waiting<Command> = Request<Command> & { sinceMs: number };

/** What the log has accepted for one aggregate. */
export type Committed<State> = Readonly<Pick<Instance<State>, "state" | "sequence">>;

/** All aggregates of one kind, in memory. Any number of replicas may hold them and write. */
export class Aggregates<
  State extends Tables<State>,
  Command,
  F extends Fact,
  Result,
> extends EventEmitter<TailEvents<F>> {
  readonly #tail: Tail<State, F>;
  #named: { name?: string; subject: string } = { subject: "" };
  readonly #commits = new Batcher<Waiting<Command>, Result>((subject, waiting) =>
    this.#startCommit(subject, waiting),
  );
  readonly #lookups = new Batcher<null, null>((subject, readers) => ({
    count: readers.length,
    results: this.#catchUp(subject).then(() => readers.map(() => null)),
  }));

  constructor(
    readonly log: Log,
    private readonly kind: AggregateKind<State, Command, F, Result>,
  ) {
    super();
    this.#tail = new Tail(log, kind, this);
  }

  subjectOf(name: string): string {
    // A string made anew is hashed anew at each look-up, and requests mostly name the same one.
    if (name !== this.#named.name)
      this.#named = { name, subject: `${this.kind.prefix}.${subjectToken(name)}` };
    return this.#named.subject;
  }

  /** Whether the state has caught up with the log on the present connection. */
  get isReady(): boolean {
    return this.#tail.isReady;
  }

  assertReady(): void {
    this.#tail.assertReady();
  }

  /** The state as this replica has it now, which may be a moment behind another's. */
  peek(name: string): Committed<State> | undefined {
    return this.#tail.instances.get(this.subjectOf(name));
  }

  *peekAll(): Generator<[name: string, Committed<State>]> {
    for (const instance of this.#tail.instances.values()) yield [instance.name, instance];
  }

  /** The state with every commit that was acknowledged, anywhere, before this call. */
  async read(name: string): Promise<Committed<State> | undefined> {
    this.assertReady();
    await this.#lookups.submit(this.subjectOf(name), null);
    return this.peek(name);
  }

  async readAll(): Promise<[name: string, Committed<State>][]> {
    this.assertReady();
    await this.#lookups.submit(`${this.kind.prefix}.*`, null);
    return [...this.peekAll()];
  }

  /** Resolves with the decision's result once the log holds its events. */
  execute(name: string, command: Command, origin: Origin, notBefore?: string): Promise<Result> {
    const request = { command, origin, notBefore, sinceMs: performance.now() };
    return this.#commits.submit(this.subjectOf(name), request);
  }

  stop(): Promise<void> {
    return this.#tail.stop();
  }

  async #catchUp(subject: string): Promise<void> {
    const last = await lastSequence(this.log, this.kind.stream, subject);
    const tail = this.#tail;
    await tail.until(() => (tail.instances.get(subject)?.sequence ?? tail.sequence) >= last);
  }

  #startCommit(subject: string, waiting: readonly Waiting<Command>[]): Round<Result> {
    this.assertReady();
    const overdue = (request: Waiting<Command>) =>
      performance.now() - request.sinceMs > maxContentionMs;
    if (waiting[0] && overdue(waiting[0])) {
      const error = new FleetlogError("OVERLOADED", "other replicas kept winning; try again");
      const results = waiting.filter(overdue).map(() => error);
      return { count: results.length, results: Promise.resolve(results) };
    }
    const instance = this.#tail.instance(subject);
    const plan = planCommit(this.kind, instance, waiting);
    const stands =
      plan.events.length > 0 ? this.#commit(instance, plan) : this.#isCurrent(instance);
    const results = stands.then((stood) => (stood ? plan.results : undefined));
    return { count: plan.results.length, results };
  }

  /** A decision without events has no commit to prove that it saw the latest state. */
  async #isCurrent(instance: Instance<State>): Promise<boolean> {
    const decidedAt = instance.sequence;
    await this.#catchUp(instance.subject);
    return instance.sequence === decidedAt;
  }

  /** False when another commit came first, and the requests must be decided again. */
  async #commit(instance: Instance<State>, plan: Plan<F, Result>): Promise<boolean> {
    const { subject, sequence: expectedSequence } = instance;
    const inFlight = { id: plan.id, events: plan.events as Stored<Fact>[], landed: false };
    instance.inFlight = inFlight;
    const commit = { stream: this.kind.stream, subject, id: plan.id, events: plan.encoded };
    try {
      const published = await publish(this.log, { ...commit, expectedSequence });
      if ("sequence" in published) {
        this.#tail.apply(instance, published.sequence, plan.id, plan.events);
        return true;
      }
      await this.#tail
        .until(() => instance.sequence > expectedSequence)
        .catch((error) => {
          throw published.mayBeOurs ? outcomeUnknown(error) : error;
        });
      return inFlight.landed;
    } catch (error) {
      if (inFlight.landed) return true;
      throw error;
    } finally {
      instance.inFlight = undefined;
    }
  }
}
