import { addAbortListener } from "node:events";
import { totalmem } from "node:os";
import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import type { Config } from "../../schemas/config.ts";
import { Refused } from "../../schemas/errors.ts";

const MiB = 1024 * 1024;
/** For the broker itself and its workspaces. */
const fixedBytes = 320 * MiB;
const childBytes = 128 * MiB;
/** Output is held as bytes, as text, as JSON and on its way out. */
const outputCopies = 6;
const maxWaiting = 1000;
const prefix = "kubeagents_credential_proxy";

type Bound = "slot" | "budget" | "session";

const remedies: Record<Bound, string> = {
  slot: "every command slot is taken; try again, or ask for less at once",
  budget: "the broker has no memory for another command; try again, or raise its memory limit",
  session: "this session has as many commands as it may; wait for one to end",
};

/** Every command costs the same, so one of the two bounds is always the one that binds. */
export function capacityOf(settings: Config["exec"], limitBytes: number) {
  const slots = settings.CREDENTIAL_PROXY_MAX_CONCURRENT_COMMANDS;
  const costBytes = childBytes + outputCopies * settings.FLEETLOG_EXEC_MAX_OUTPUT;
  const budgetBytes = limitBytes - fixedBytes >= costBytes ? limitBytes - fixedBytes : undefined;
  const commands = Math.min(slots, budgetBytes ? Math.floor(budgetBytes / costBytes) : slots);
  const bound: Bound = commands < slots ? "budget" : "slot";
  return { slots, costBytes, budgetBytes, commands, bound };
}

function memoryLimitBytes({ FLEETLOG_EXEC_MEMORY: given }: Config["exec"]): number {
  if (given) return given;
  const limit = process.constrainedMemory();
  return limit && limit < totalmem() ? limit : 0;
}

/** Bounds the child processes that run at once. Those that wait are let in as they came. */
export class Admission {
  readonly #settings: Config["exec"];
  readonly #capacity;
  readonly #waiting = new Set<() => void>();
  readonly #sessions = new Map<string, number>();
  readonly #waits: Histogram<"bound">;
  readonly #refusals: Counter<"bound">;
  #running = 0;

  constructor({ config, metrics }: { config: Pick<Config, "exec">; metrics: Registry }) {
    this.#settings = config.exec;
    this.#capacity = capacityOf(config.exec, memoryLimitBytes(config.exec));
    const byBound = { labelNames: ["bound"] as const, registers: [metrics] };
    this.#waits = new Histogram({
      ...byBound,
      name: `${prefix}_admission_wait_seconds`,
      help: "How long admitted commands waited, by what held them.",
      buckets: [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 30, 60],
    });
    this.#refusals = new Counter({
      ...byBound,
      name: `${prefix}_admission_refusals_total`,
      help: "Requests answered busy, by the bound that refused them.",
    });
    for (const bound of Object.keys(remedies)) this.#refusals.inc({ bound }, 0);
    this.#gauges(metrics);
  }

  /**
   * Runs `work` once there is room. Throws `CREDENTIAL_PROXY_BUSY` if there is none in time, and the
   * signal's reason if it fires first.
   */
  async run<T>(signal: AbortSignal, work: () => Promise<T>, session?: string): Promise<T> {
    signal.throwIfAborted();
    if (session && (this.#sessions.get(session) ?? 0) >= this.#settings.FLEETLOG_EXEC_SESSION_SLOTS)
      throw this.#busy("session");
    this.#count(session, 1);
    try {
      await this.#enter(signal);
      try {
        return await work();
      } finally {
        this.#leave();
      }
    } finally {
      this.#count(session, -1);
    }
  }

  #count(session: string | undefined, change: number): void {
    if (!session) return;
    const count = (this.#sessions.get(session) ?? 0) + change;
    if (count > 0) this.#sessions.set(session, count);
    else this.#sessions.delete(session);
  }

  async #enter(signal: AbortSignal): Promise<void> {
    const { commands, bound } = this.#capacity;
    if (this.#running < commands) {
      this.#running += 1;
      return this.#waits.observe({ bound: "none" }, 0);
    }
    if (this.#waiting.size >= maxWaiting) throw this.#busy(bound);
    const observe = this.#waits.startTimer({ bound });
    const { promise: admitted, resolve: admit, reject } = Promise.withResolvers<void>();
    const giveUp = () => {
      if (this.#waiting.delete(admit)) reject(signal.aborted ? signal.reason : this.#busy(bound));
    };
    using _timer = setTimeout(giveUp, this.#settings.FLEETLOG_EXEC_WAIT_SECONDS * 1000);
    using _listener = addAbortListener(signal, giveUp);
    this.#waiting.add(admit);
    await admitted;
    observe();
  }

  /** The slot goes straight to the first in line, so that a newcomer cannot take it. */
  #leave(): void {
    const [next] = this.#waiting;
    if (next && this.#waiting.delete(next)) next();
    else this.#running -= 1;
  }

  #busy(bound: Bound): Refused {
    this.#refusals.inc({ bound });
    const code = "CREDENTIAL_PROXY_BUSY";
    return new Refused({ error: code, status: "busy", code, bound, message: remedies[bound] });
  }

  #gauges(metrics: Registry): void {
    const gauge = (name: string, help: string, read: () => number) =>
      new Gauge({
        name: `${prefix}_${name}`,
        help,
        registers: [metrics],
        collect() {
          this.set(read());
        },
      });
    const { slots, costBytes, budgetBytes } = this.#capacity;
    gauge("slots_in_use", "Commands that are running.", () => this.#running);
    gauge("slot_cap", "Commands that may run at once.", () => slots);
    const reserved = () => this.#running * costBytes;
    gauge("child_memory_reserved_bytes", "Memory set aside for running commands.", reserved);
    if (budgetBytes)
      gauge("child_memory_budget_bytes", "Memory that there is for commands.", () => budgetBytes);
  }
}
