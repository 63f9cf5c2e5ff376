import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { ReactorView, StuckEffect } from "../schemas/brakes.ts";
import type { EffectFact } from "../schemas/effects.ts";
import { type Origin, streamNames } from "../schemas/envelope.ts";
import { FleetlogError } from "../schemas/errors.ts";
import { Aggregates } from "./aggregates.ts";
import { type EffectCommand, type EffectsState, effectsOf, type Remedy } from "./effects.ts";
import { unavailable } from "./failures.ts";
import type { Log } from "./log.ts";

export const shard = "0";
export const consumerPrefix = "reactor-";
const loadTimeoutMs = 20_000;

export type Effects = Aggregates<EffectsState, EffectCommand, EffectFact, number>;

export interface Attempt {
  reactor: string;
  origin: Origin;
  record?: string;
  attempt: number;
  startMs: number;
  failed: boolean;
}

function* stuckIn(reactor: string, state: EffectsState): Generator<StuckEffect> {
  for (const table of [state.pending, state.abandoned]) {
    for (const [key, { effect, record = null, attempt, reason, dueAt }] of table) {
      if (reason === undefined) continue;
      const retry_at = table === state.pending ? dueAt : null;
      yield { reactor, key, target: effect.target, record, attempts: attempt, reason, retry_at };
    }
  }
}

function backlogOf(name: string, state: EffectsState = effectsOf(name).initial()) {
  const paused = state.paused.get("reactor") ?? null;
  return {
    name,
    paused,
    pending: [...state.pending].length,
    stuck: [...stuckIn(name, state)].length,
  };
}

const known = new WeakMap<Log, Reactors>();

/** Every reactor of a log, wherever it runs: a brake must work while its process is down. */
export class Reactors extends EventEmitter<{ attempt: [Attempt] }> {
  /** By name, those that run in this process. */
  readonly hosted = new Map<string, Effects>();

  private constructor(private readonly log: Log) {
    super();
  }

  static of(log: Log): Reactors {
    if (!known.has(log)) known.set(log, new Reactors(log));
    return known.get(log) as Reactors;
  }

  here(): Omit<ReactorView, "unread">[] {
    return Array.from(this.hosted, ([name, effects]) =>
      backlogOf(name, effects.peek(shard)?.state),
    );
  }

  async list(): Promise<ReactorView[]> {
    const views = [...(await this.unread())].map(async ([name, unread]) => ({
      ...backlogOf(name, await this.#stateOf(name)),
      unread,
    }));
    return (await Promise.all(views)).sort((a, b) => a.name.localeCompare(b.name));
  }

  async stuck(): Promise<StuckEffect[]> {
    const lists = [...(await this.unread()).keys()].sort().map(async (name) => {
      const state = await this.#stateOf(name);
      return state ? [...stuckIn(name, state)] : [];
    });
    return (await Promise.all(lists)).flat();
  }

  async remedy(name: string, remedy: Remedy, origin: Origin): Promise<void> {
    const names = [...(await this.unread()).keys()].sort();
    if (!names.includes(name)) {
      throw new FleetlogError(
        "NOT_FOUND",
        `there is no reactor ${name}; there are ${names.join(", ")}`,
      );
    }
    await this.#with(name, (effects) => effects.execute(shard, { remedy }, origin));
  }

  /** By each reactor that has ever run: the commits that wait for it. */
  async unread(): Promise<Map<string, number>> {
    const { consumers } = this.log.session.manager;
    const unread = new Map<string, number>();
    try {
      for (const stream of streamNames) {
        for await (const { name, num_pending } of consumers.list(stream)) {
          if (name.startsWith(consumerPrefix))
            unread.set(name.slice(consumerPrefix.length), num_pending);
        }
      }
    } catch (error) {
      throw unavailable(error);
    }
    return unread;
  }

  #stateOf(name: string): Promise<EffectsState | undefined> {
    return this.#with(name, async (effects) => (await effects.read(shard))?.state);
  }

  async #with<T>(name: string, work: (effects: Effects) => Promise<T>): Promise<T> {
    const hosted = this.hosted.get(name);
    if (hosted) return work(hosted);
    const effects = new Aggregates(this.log, effectsOf(name));
    try {
      const untilMs = performance.now() + loadTimeoutMs;
      while (!effects.isReady && performance.now() < untilMs) await sleep(10);
      return await work(effects);
    } finally {
      await effects.stop();
    }
  }
}
