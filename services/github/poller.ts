import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Counter, Gauge } from "prom-client";
import { hasCode, messageOf } from "../../schemas/errors.ts";
import { Aggregates, type Appender, keepTrying } from "../../streams/index.ts";
import type { Runtime } from "../runtime/service.ts";
import type { Vcs } from "../runtime/vcs.ts";
import { appendInput, identity } from "./inputs.ts";
import { pollsKind } from "./poll-state.ts";

const shard = "0";
const origin = { actor: identity };
/** A replica that dies is replaced after at most this many polls. */
const leaseRounds = 5;
const minLeaseMs = 3000;

/** Polls the managed repositories, while this replica holds the lease. */
export class Poller {
  readonly #state;
  readonly #metrics;
  readonly #holder = randomUUID();
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;
  /** By repository, so that a failure is logged when it changes. */
  readonly #failures = new Map<string, string>();

  /** `isReady` is false while an input that is logged now could be missed. */
  constructor(
    private readonly runtime: Runtime,
    private readonly vcs: Vcs,
    private readonly appender: Appender,
    isReady: () => boolean,
  ) {
    const { signal } = this.#stopping;
    this.#state = new Aggregates(runtime.log, pollsKind);
    this.#metrics = pollMetrics(runtime);
    this.#running = keepTrying("GitHub polls", { logger: runtime.logger, signal }, async () => {
      const intervalMs = runtime.config.vcs.FLEETLOG_GITHUB_POLL_SECONDS * 1000;
      for (;;) {
        const ready = this.#state.isReady && isReady();
        if (ready) await this.#round(Math.max(minLeaseMs, leaseRounds * intervalMs));
        await sleep(ready ? intervalMs : 50, undefined, { signal });
      }
    });
  }

  assertReady(): void {
    this.#state.assertReady();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
    // If the log is away, the lease runs out instead.
    if (this.#state.isReady) await this.#lead(0).catch(() => {});
    await this.#state.stop();
  }

  #lead(forMs: number): Promise<boolean> {
    return this.#state.execute(shard, { lead: this.#holder, forMs }, origin);
  }

  async #round(leaseMs: number): Promise<void> {
    for (const { repository } of this.runtime.config.vcs.FLEETLOG_REPOSITORIES) {
      for (let more = true; more;) {
        if (!(await this.#lead(leaseMs))) return;
        more = await this.#poll(repository).catch((error) => this.#failed(repository, error));
      }
    }
  }

  /** The inputs are logged before the cursor, so a crash repeats them and loses none. */
  async #poll(repository: string): Promise<boolean> {
    const key = repository.toLowerCase();
    const from = this.#state.peek(shard)?.state.cursors.get(key);
    const { signal } = this.#stopping;
    const { inputs, cursor, more } = await this.vcs(
      "poll",
      { repository, cursor: from },
      { signal },
    );
    for (let start = 0; start < inputs.length; start += 100) {
      await Promise.all(
        inputs.slice(start, start + 100).map((one) => appendInput(this.appender, one)),
      );
    }
    const current = await this.#state.execute(shard, { advance: key, from, to: cursor }, origin);
    this.#failures.delete(repository);
    this.#metrics.polls.inc({ status: "success" });
    this.#metrics.succeeded.setToCurrentTime({ repository });
    return more && current;
  }

  #failed(repository: string, error: unknown): false {
    this.#stopping.signal.throwIfAborted();
    this.#metrics.polls.inc({ status: "error" });
    // The broker may only be starting, which is not worth a whole interval.
    if (hasCode(error, "SERVICE_UNAVAILABLE")) throw error;
    const message = messageOf(error);
    if (this.#failures.get(repository) !== message) {
      this.runtime.logger.warn(`${repository} could not be polled: ${message}`);
    }
    this.#failures.set(repository, message);
    return false;
  }
}

function pollMetrics({ metrics }: Runtime) {
  return {
    polls: new Counter({
      name: "fleetlog_github_polls_total",
      help: "Polls of a repository.",
      labelNames: ["status"],
      registers: [metrics],
    }),
    succeeded: new Gauge({
      name: "fleetlog_github_last_poll_timestamp_seconds",
      help: "When this replica last polled a managed repository with success.",
      labelNames: ["repository"],
      registers: [metrics],
    }),
  };
}
