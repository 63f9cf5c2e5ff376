import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { type ClusterInput, clusterEventSeen } from "../../schemas/cluster.ts";
import { hasCode } from "../../schemas/errors.ts";
import type { TriageConfig } from "../../schemas/triage.ts";
import { type Commit, headOf, type Log, readCommits, withPayload } from "../../streams/index.ts";
import { Closures } from "./closures.ts";
import { type Command, decide } from "./decide.ts";
import { shard, type Triage, triageActor } from "./kind.ts";
import { cursorIn } from "./state.ts";

const inputsPerCommand = 250;
const tickMs = 250;

export async function inputsIn(log: Log, commits: Commit[]) {
  const inputs = [];
  for (const commit of commits) {
    // Requests are served by the same thread.
    if (commit.bytes > 16_384) await nextTurn();
    for (const [index, stored] of commit.decode().entries()) {
      const event =
        stored instanceof Error || !stored.dataref ? stored : await withPayload(log, stored);
      const usable = !(event instanceof Error) && event.cluster !== undefined;
      inputs.push({
        position: { sequence: commit.sequence, index },
        input: usable ? (event as ClusterInput) : undefined,
      });
    }
  }
  return inputs;
}

/**
 * Gives triage the CLUSTER stream in order, and tells it the time. Every replica does: the
 * aggregate knows how far it has read, and passes over what it has had.
 */
export class Feed {
  readonly #closures: Closures;
  readonly #recent = new LRUCache<string, true>({ max: 20_000 });
  /** The stream has been fed up to here. */
  #sequence = 0;
  /** Feeding and ticking take turns. */
  #turn = Promise.resolve();

  constructor(
    private readonly triage: Triage,
    private readonly config: TriageConfig,
    private readonly onEvent: (id: string) => void,
  ) {
    this.#closures = new Closures(triage.log);
  }

  /** Until `signal` fires or something fails. A feed runs once. */
  async run(signal: AbortSignal): Promise<void> {
    const round = new AbortController();
    const end = (reason: unknown) => round.abort(reason);
    signal.addEventListener("abort", end);
    await Promise.all([
      this.#follow(round.signal).catch(end),
      this.#keepTime(round.signal).catch(end),
    ]);
    signal.removeEventListener("abort", end);
    throw round.signal.reason;
  }

  async #follow(signal: AbortSignal): Promise<void> {
    const { log } = this.triage;
    const { logId, last } = await headOf(log, "CLUSTER");
    const committed = await this.triage.read(shard);
    const cursor = committed ? cursorIn(committed.state, logId).sequence : 0;
    if (cursor > last)
      throw new Error(
        `triage is at CLUSTER commit ${cursor}, past its end; restore the streams together`,
      );
    this.#sequence = Math.max(0, cursor - 1);
    for await (const { items } of readCommits(log, "CLUSTER", { after: this.#sequence, signal })) {
      const inputs = await inputsIn(log, items);
      for (const one of inputs) {
        if (one.input?.type !== clusterEventSeen) continue;
        const { id } = one.input;
        this.onEvent(id);
        // Another replica's copy. Triage would take no harm from it, but would count it.
        if (this.#recent.has(id)) one.input = undefined;
        this.#recent.set(id, true);
      }
      await this.#inTurn(async () => {
        while (inputs.length > 0)
          await this.#execute({
            config: this.config,
            logId,
            inputs: inputs.splice(0, inputsPerCommand),
          });
      });
      this.#sequence = items.at(-1)?.sequence ?? this.#sequence;
    }
  }

  async #keepTime(signal: AbortSignal): Promise<void> {
    for (;;) {
      await sleep(tickMs, undefined, { signal });
      const state = this.triage.peek(shard)?.state;
      const [anyIncident] = state?.incidents ?? [];
      if (anyIncident) await this.#inTurn(async () => {});
      const command = { config: this.config, tick: new Date().toISOString() };
      if (!state || decide(state, command, command.tick).facts.length === 0) continue;
      // Silence means nothing while inputs are waiting to be read.
      const { first, last } = await headOf(this.triage.log, "CLUSTER");
      if (last <= this.#sequence || first > last) await this.#inTurn(() => this.#execute(command));
    }
  }

  /** After triage has heard of every closed record, so that nothing attaches to one. */
  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#turn = this.#turn.then(async () => {
      const closures = await this.#closures.next(this.triage.peek(shard)?.state);
      while (closures.length > 0)
        await this.#execute({ config: this.config, closures: closures.splice(0, 1) });
      await work();
    });
    return this.#turn;
  }

  async #execute(command: Command): Promise<void> {
    const cause = "inputs" in command ? command.inputs.at(-1)?.input?.time : undefined;
    try {
      await this.triage.execute(shard, command, { actor: triageActor }, cause);
    } catch (error) {
      if (!hasCode(error, "TOO_LARGE") || !("inputs" in command) || command.inputs.length < 2)
        throw error;
      // The decisions do not fit in one commit.
      const half = command.inputs.length >> 1;
      await this.#execute({ ...command, inputs: command.inputs.slice(0, half) });
      await this.#execute({ ...command, inputs: command.inputs.slice(half) });
    }
  }
}
