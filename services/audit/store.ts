import { setTimeout as sleep } from "node:timers/promises";
import type { AuditFact } from "../../schemas/audits.ts";
import type { Origin } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { type AggregateKind, Aggregates, type Log, subjectOf } from "../../streams/index.ts";
import { type Command, decide, type Result, type ResultOf } from "./decide.ts";
import { evolve } from "./evolve.ts";
import { type AuditState, initialState } from "./state.ts";

const loadTimeoutMs = 20_000;

export const auditPrefix = subjectOf("DECISIONS", "audits");

const auditKind: AggregateKind<AuditState, Command, AuditFact, Result> = {
  name: "audits",
  stream: "DECISIONS",
  prefix: auditPrefix,
  stateVersion: 1,
  initial: initialState,
  decide,
  evolve,
};

/** The audit streams as the log has them. It loads nothing until it is first used. */
export class Store {
  #aggregates?: Aggregates<AuditState, Command, AuditFact, Result>;

  constructor(private readonly log: Log) {}

  /** Later commits change the state in place, so take what is needed before the next `await`. */
  async read(audit: string): Promise<AuditState> {
    return (await (await this.#loaded()).read(audit))?.state ?? initialState();
  }

  /** Throws a refusal. */
  async execute<C extends Command>(
    audit: string,
    command: C,
    origin: Origin,
  ): Promise<ResultOf<C>> {
    const result = await (await this.#loaded()).execute(audit, command, origin);
    if (result instanceof FleetlogError) throw result;
    return result as ResultOf<C>;
  }

  /** Calls back with each event from now on, until the result is disposed of. */
  follow(audit: string, listener: (event: AuditFact) => void): Disposable {
    const onCommit = (name: string, _sequence: number, events: (AuditFact | undefined)[]) => {
      for (const event of name === audit ? events : []) if (event) listener(event);
    };
    const aggregates = this.#started().on("commit", onCommit);
    return { [Symbol.dispose]: () => void aggregates.off("commit", onCommit) };
  }

  async stop(): Promise<void> {
    await this.#aggregates?.stop();
  }

  #started() {
    this.#aggregates ??= new Aggregates(this.log, auditKind).setMaxListeners(0);
    return this.#aggregates;
  }

  /** A log that is away fails the call at once, and one that is being read is waited for. */
  async #loaded() {
    const aggregates = this.#started();
    const giveUpAt = performance.now() + loadTimeoutMs;
    while (!aggregates.isReady && performance.now() < giveUpAt) {
      this.log.assertConnected();
      await sleep(10);
    }
    return aggregates;
  }
}
