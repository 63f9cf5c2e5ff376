import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { GatewayConfig } from "../../schemas/chat.ts";
import { Conversations } from "../../services/gateway/conversations.ts";
import { Dispatch } from "../../services/gateway/dispatch.ts";
import { converse } from "../../services/gateway/index.ts";
import { repliesOn } from "../../services/gateway/replies.ts";
import { Records } from "../../services/records/records.ts";
import { Sweeper } from "../../services/records/sweeper.ts";
import { type Job, work } from "../../services/runtime/worker.ts";
import {
  CheckpointMoved,
  keepTrying,
  Log,
  project,
  Reactor,
  Reactors,
} from "../../streams/index.ts";
import { projectors } from "../../tools/projectors.ts";
import type { Fleet } from "./fleet.ts";
import { Process, type World } from "./world.ts";

export const projectedStreams = ["RECORDS", "CHAT", "DECISIONS"] as const;

const defaults = GatewayConfig.parse({});
/** Short, so that every way for a task to end comes within a run. */
const limits = {
  ...defaults,
  executor: "built-in",
  maxInFlight: 2,
  lease: 3000,
  firstEventGrace: 8000,
  deadline: 6000,
  answerWithin: 2000,
  progressEvery: 500,
};
const noMetrics = { deliveryFailed() {}, structured() {} };
const noTokens = { identity: { withdrawEnded() {} } };

export function openLog(world: World): Log {
  const say = (message) => world.note(`${world.current.name} logs: ${message}`);
  const logger = { debug: say, info: say, warn: say, error: say };
  return new Log({ url: "nats://127.0.0.1:4222", replicas: 1, streams: {} }, logger);
}

/** One process of fleetlog, wired as the services' `start` functions do it, less HTTP. */
export class Replica extends Process {
  log: Log;
  records: Records;
  conversations: Conversations;
  #reactor: Reactor<unknown>;
  readonly #signal = new AbortController().signal;

  /** One that is `idle` only loads the state. */
  constructor(
    private readonly fleet: Fleet,
    name: string,
    { idle = false } = {},
  ) {
    super(name);
    setMaxListeners(0, this.#signal);
    fleet.world.after(0, this, () => {
      this.log = openLog(fleet.world);
      this.records = new Records(this.log, () => {});
      this.conversations = new Conversations(this.log, limits, () => {});
      const replies = repliesOn(fleet.platform, this.conversations, noMetrics, defaults.lease);
      this.#reactor = new Reactor(this.log, replies);
      if (!idle) void this.#act();
    });
  }

  get isReady(): boolean {
    const parts = [this.records?.classes, this.conversations?.aggregates, this.#reactor];
    return parts.every((part) => part?.isReady);
  }

  /** By aggregate: what this replica holds of it. */
  get aggregates() {
    const [effects] = Reactors.of(this.log).hosted.values();
    const kinds = {
      records: this.records.classes,
      gateway: this.conversations.aggregates,
      effects,
    };
    return Object.entries(kinds).flatMap(([kind, all]) =>
      Array.from(all.peekAll(), ([name, held]) => ({
        ...held,
        kind,
        subject: all.subjectOf(name),
      })),
    );
  }

  async #act(): Promise<void> {
    const { log, records, conversations } = this;
    const signal = this.#signal;
    const context = { logger: log.logger, signal };
    new Sweeper(records.classes, records.archive);
    for (const stream of projectedStreams)
      void keepTrying("projection", context, () => this.#project(stream));
    const ready = async () => {
      while (!this.isReady) await sleep(100);
    };
    await ready();
    void keepTrying("the gateway", context, () =>
      ready().then(() => converse(noTokens, conversations, signal)),
    );
    const port = new Dispatch(conversations, limits.executor, signal);
    await work(port, (job) => this.#execute(job), {
      ...context,
      concurrency: 1,
      abandoned: signal,
    });
  }

  async #project(stream): Promise<void> {
    const signal = this.#signal;
    const projection = { log: this.log, pool: this.fleet.pool, schema: "live", stream, projectors };
    await this.log.nextSession(signal);
    for (;;) {
      await project(projection, { signal }).catch((error) => {
        if (!(error instanceof CheckpointMoved)) throw error;
        return sleep(250);
      });
    }
  }

  async #execute(job: Job): Promise<string> {
    const { world, runs } = this.fleet;
    runs.push(`${job.task.id} run ${job.task.run}`);
    const twist = world.random();
    await sleep(world.between(10, 1500));
    if (twist < 0.15) await job.ask("Which cluster?");
    else if (twist < 0.3) await job.progress("Still looking");
    else if (twist < 0.4) throw new Error("no such pod");
    return twist < 0.8 ? "Done" : "An answer that is too long to fit in a single post";
  }
}
