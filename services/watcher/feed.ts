import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { clusterEventSeen } from "../../schemas/cluster.ts";
import type { TriageConfig } from "../../schemas/triage.ts";
import { type FedInput, Feeder, together } from "../../streams/index.ts";
import { Closures } from "./closures.ts";
import { type Command, decide } from "./decide.ts";
import { shard, type Triage, triageActor } from "./kind.ts";

const tickMs = 250;

/** Gives triage the CLUSTER stream and the closed records, and tells it the time. It runs once. */
export class Feed {
  readonly #feeder: Feeder;
  readonly #closures: Closures;
  /** By id: the first place where each recent Event was seen. */
  readonly #recent = new LRUCache<string, FedInput["position"]>({ max: 20_000 });
  /** Feeding and ticking take turns. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly triage: Triage,
    private readonly config: TriageConfig,
    private readonly onEvent: (id: string) => void,
  ) {
    this.#feeder = new Feeder(triage.log, "CLUSTER");
    this.#closures = new Closures(triage.log);
  }

  async run(signal: AbortSignal): Promise<void> {
    const cursor = (await this.triage.read(shard))?.state.cursor.get("CLUSTER");
    await together(
      signal,
      (signal) => this.#feeder.run(cursor, signal, (inputs, logId) => this.#take(inputs, logId)),
      (signal) => this.#keepTime(signal),
    );
  }

  #take(inputs: FedInput[], logId: string): Promise<unknown> {
    for (const one of inputs) {
      if (one.input?.type !== clusterEventSeen) continue;
      const { id } = one.input;
      this.onEvent(id);
      // Another replica's copy. Triage would take no harm from it, but would count it.
      if ((this.#recent.get(id) ?? one.position) !== one.position) one.input = undefined;
      else this.#recent.set(id, one.position);
    }
    return this.#inTurn({ config: this.config, logId, inputs }, inputs.at(-1)?.input?.time);
  }

  async #keepTime(signal: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(tickMs, undefined, { signal });
      const state = this.triage.peek(shard)?.state;
      const [anyIncident] = state?.incidents ?? [];
      if (anyIncident) await this.#inTurn();
      const command = { config: this.config, tick: new Date().toISOString() };
      if (!state || decide(state, command, command.tick).facts.length === 0) continue;
      if (await this.#feeder.isCaughtUp()) await this.#inTurn(command);
    }
  }

  /** After triage has heard of every closed record, so that nothing attaches to one. */
  #inTurn(command?: Command, notBefore?: string): Promise<unknown> {
    const origin = { actor: triageActor };
    const heard = this.#turn.then(async () => {
      for (const closure of await this.#closures.next(this.triage.peek(shard)?.state)) {
        await this.triage.execute(shard, { config: this.config, closures: [closure] }, origin);
      }
    });
    const done = heard.then(
      () => command && this.triage.execute(shard, command, origin, notBefore),
    );
    // A command may fail and be tried again. Closures that were missed fail every later turn.
    this.#turn = done.catch(() => heard);
    this.#turn.catch(() => {});
    return done;
  }
}
