import { setMaxListeners } from "node:events";
import type { HistoryEntry } from "../../schemas/record-views.ts";
import { type Agent, hasNews, type Post } from "./agent.ts";
import type { Client } from "./client.ts";
import {
  Cycle,
  type CycleOptions,
  type Outcome,
  PremisesKeptMoving,
  patiently,
  type Shift,
} from "./cycle.ts";
import { ApiError } from "./transport.ts";

const graceMs = 5000;
const firstBackOffMs = 1000;
const maxBackOffMs = 300_000;

export interface RunOptions extends CycleOptions {
  className: string;
  /** How many records to work on at once. Default: 1. */
  concurrency?: number;
  /** Stops the loop. Default: SIGINT and SIGTERM do. */
  signal?: AbortSignal;
  /** Told of each failed cycle, which is tried again later. Default: standard error. */
  onError?(error: unknown, record: string): void;
}

/** Works every matching record of a class as it changes, until it is stopped. */
export async function run(agent: Agent, client: Client, options: RunOptions): Promise<void> {
  const { concurrency = 1 } = options;
  if (!(concurrency >= 1)) throw new Error("concurrency must be at least 1");
  await withStop(options.signal, async (signals, stop) => {
    const post = await patiently(signals.stopping, () =>
      postOf(agent, client, options.className, options),
    );
    const scheduler = new Scheduler({ post, client, options, ...signals }, options);
    try {
      await scheduler.follow();
    } finally {
      stop();
      await scheduler.finish();
    }
  });
}

/** One cycle on one record, for an agent that something else triggers. A failure is thrown. */
export async function runOnce(
  agent: Agent,
  client: Client,
  record: string,
  options: CycleOptions & { signal?: AbortSignal } = {},
): Promise<Outcome> {
  const outcome = await withStop(
    options.signal ?? new AbortController().signal,
    async (signals) => {
      const [className = ""] = record.split("/");
      const post = await postOf(agent, client, className, options);
      const { position: after } = await client.listPage(className, { limit: 1 });
      const cycle = new Cycle({ post, client, options, ...signals }, record);
      const observe = async () => {
        for await (const entry of client.watch(record, { after, signal: signals.stopping }))
          cycle.observe(entry);
      };
      // Without the watch the cycle only loses its early warning.
      observe().catch(() => {});
      return cycle.run();
    },
  );
  return outcome ?? "stopped";
}

async function withStop<T>(
  outer: AbortSignal | undefined,
  work: (signals: Pick<Shift, "stopping" | "stopped">, stop: () => void) => Promise<T>,
): Promise<T | undefined> {
  const [stopping, stopped] = [new AbortController(), new AbortController()];
  setMaxListeners(0, stopping.signal, stopped.signal);
  const stop = () => {
    stopping.abort();
    setTimeout(() => stopped.abort(), graceMs).unref();
  };
  if (outer?.aborted) return undefined;
  if (outer) outer.addEventListener("abort", stop);
  else process.on("SIGINT", stop).on("SIGTERM", stop);
  try {
    return await work({ stopping: stopping.signal, stopped: stopped.signal }, stop);
  } catch (error) {
    if (error !== stopping.signal.reason) throw error;
    return undefined;
  } finally {
    stop();
    outer?.removeEventListener("abort", stop);
    process.off("SIGINT", stop).off("SIGTERM", stop);
  }
}

/** Finds at the start what would otherwise fail on every record, after the agent had acted. */
async function postOf(
  agent: Agent,
  client: Client,
  className: string,
  { claimField, filters = {} }: CycleOptions,
): Promise<Post> {
  const [{ identity }, { spec, your_rights }] = await Promise.all([
    client.whoami(),
    client.getClass(className),
  ]);
  const needs = [
    ["read", [...agent.reads, ...Object.keys(filters)]],
    ["write", agent.writes],
    ["claim", claimField ? [claimField] : []],
  ] as const;
  for (const [right, fields] of needs) {
    const denied = fields.find((field) => !your_rights[right].includes(field));
    if (denied)
      throw new Error(`${className} has no field ${denied} that ${identity} may ${right}`);
  }
  return { agent, spec, identity, claimField };
}

/** Turns changes into cycles: one at a time for a record, and a bounded number in all. */
class Scheduler {
  readonly #waiting = new Set<string>();
  readonly #active = new Map<string, { cycle: Cycle; done: Promise<void> }>();
  /** Records whose last cycle failed. While there is a timer, they rest. */
  readonly #failed = new Map<
    string,
    { count: number; contended: boolean; timer?: NodeJS.Timeout }
  >();

  constructor(
    private readonly shift: Shift,
    private readonly options: RunOptions,
  ) {}

  async follow(): Promise<void> {
    const { client, stopping: signal } = this.shift;
    while (!signal.aborted) {
      const after = await patiently(signal, () => this.#listWork());
      try {
        for await (const entry of client.watch(this.options.className, { after, signal }))
          this.#observe(entry);
      } catch (error) {
        // The log was restored to before our position.
        if (!(error instanceof ApiError && error.code === "INVALID_REQUEST")) throw error;
      }
    }
  }

  async finish(): Promise<void> {
    await Promise.all([...this.#active.values()].map(({ done }) => done));
    for (const { timer } of this.#failed.values()) clearTimeout(timer);
  }

  /** Gives the position from which a watch covers whatever the list missed. */
  async #listWork(): Promise<string | undefined> {
    const { client, post, stopping: signal } = this.shift;
    const { className, filters } = this.options;
    let position: string | undefined;
    for (let after: string | null | undefined; after !== null;) {
      const page = await client.listPage(className, { filters, after, limit: 1000, signal });
      position ??= page.position;
      for (const record of page.records) if (hasNews(post, record)) this.#wake(record.record);
      after = page.next;
    }
    return position;
  }

  #observe(entry: HistoryEntry): void {
    const { record, op, field } = entry;
    this.#active.get(record)?.cycle.observe(entry);
    const { post, options } = this.shift;
    const moved = op === "archive" || post.agent.reads.includes(field ?? "");
    const failed = this.#failed.get(record);
    // New premises are a new decision, which need not wait for the old one's back-off.
    if (moved && failed && !failed.contended) {
      clearTimeout(failed.timer);
      this.#failed.delete(record);
    }
    const freed = field === post.claimField && (op === "release" || op === "lapse");
    if (moved || freed || Object.hasOwn(options.filters ?? {}, field ?? "")) this.#wake(record);
  }

  #wake(record: string): void {
    this.#waiting.add(record);
    this.#startCycles();
  }

  #startCycles(): void {
    for (const record of this.#waiting) {
      if (this.#active.size >= (this.options.concurrency ?? 1) || this.shift.stopping.aborted)
        return;
      if (this.#active.has(record)) continue;
      this.#waiting.delete(record);
      if (this.#failed.get(record)?.timer) continue;
      const cycle = new Cycle(this.shift, record);
      const done = cycle
        .run()
        .then(
          (outcome) => void (outcome === "busy" || this.#failed.delete(record)),
          (error) => this.#backOff(record, error),
        )
        .finally(() => {
          this.#active.delete(record);
          this.#startCycles();
        });
      this.#active.set(record, { cycle, done });
    }
  }

  #backOff(record: string, error: unknown): void {
    const { onError = (error, record) => console.error(`${record}: ${error}`) } = this.options;
    const contended = error instanceof PremisesKeptMoving;
    const count = contended ? 0 : (this.#failed.get(record)?.count ?? 0);
    const retry = () => {
      this.#failed.set(record, { count: count + 1, contended });
      this.#wake(record);
    };
    const timer = setTimeout(retry, Math.min(maxBackOffMs, firstBackOffMs * 2 ** count));
    this.#failed.set(record, { count, contended, timer });
    onError(error, record);
  }
}
