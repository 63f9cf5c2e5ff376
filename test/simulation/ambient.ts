import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import timers from "node:timers/promises";
import { nuid } from "nats";
import type { Network } from "./network.ts";
import { type Event, epochMs, type World } from "./world.ts";

/** A property, and what makes its stand-in from the original. */
export type Swap = [object: object, name: string, make: (original) => unknown];

class Timer {
  #event: Event;

  constructor(
    private readonly world: World,
    private readonly work: () => void,
    private readonly ms: number,
    private readonly repeats = false,
  ) {
    this.#start();
  }

  #start(): void {
    this.#event = this.world.after(Math.max(1, this.ms || 0), this.world.current, () => {
      if (this.repeats) this.#start();
      this.work();
    });
  }

  clear(): void {
    this.#event.run = undefined;
  }

  unref(): this {
    return this;
  }
}

function timerSwaps(world: World): Swap[] {
  const set =
    (repeats) =>
    (work, ms, ...values) =>
      new Timer(world, () => work(...values), ms, repeats);
  const clear = (real) => (timer) => (timer instanceof Timer ? timer.clear() : real(timer));
  const sleep = (ms, value, { signal }: { signal?: AbortSignal } = {}) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => reject(signal?.reason);
      signal?.addEventListener("abort", abort);
      const wake = () => {
        signal?.removeEventListener("abort", abort);
        resolve(value);
      };
      new Timer(world, wake, ms);
    });
  return [
    [globalThis, "setTimeout", () => set(false)],
    [globalThis, "setInterval", () => set(true)],
    [globalThis, "clearTimeout", clear],
    [globalThis, "clearInterval", clear],
    [timers, "setTimeout", () => sleep],
    [timers, "setImmediate", () => () => world.sleep(0.01)],
  ];
}

/** The wall clock is the current process's own. The monotonic one never jumps. */
function clockSwaps(world: World): Swap[] {
  const now = () => Math.floor(epochMs + world.nowMs + world.current.skewMs);
  const date = (Real) => {
    function Virtual(...parts) {
      return parts.length > 0 ? new Real(...parts) : new Real(now());
    }
    const { prototype, parse, UTC } = Real;
    return Object.assign(Virtual, { prototype, parse, UTC, now });
  };
  return [
    [globalThis, "Date", date],
    [performance, "now", () => () => world.nowMs],
  ];
}

function chanceSwaps(world: World): Swap[] {
  let ids = 0;
  const nextId = () => `N${++ids}`;
  return [
    [Math, "random", () => () => world.random()],
    [crypto, "randomUUID", () => nextId],
    [nuid, "next", () => nextId],
  ];
}

/** Runs `main` with Node's time, chance and sockets replaced by the world's. */
export async function inWorld<T>(network: Network, others: Swap[], main: () => Promise<T>) {
  const { world } = network;
  const swaps: Swap[] = [
    ...timerSwaps(world),
    ...clockSwaps(world),
    ...chanceSwaps(world),
    [net, "createConnection", () => (_port, _host, onOpen) => network.dial(onOpen)],
    // The NATS client reports a pull on a closed connection here.
    [console, "error", () => (message) => world.note(`${world.current.name} prints: ${message}`)],
    ...others,
  ];
  const undo = swaps.map(([object, name, make]) => {
    const original = object[name];
    object[name] = make(original);
    return () => Object.assign(object, { [name]: original });
  });
  syncBuiltinESMExports();
  // It would end a real process, so it ends the run.
  const listeners = process.listeners("unhandledRejection");
  process.removeAllListeners("unhandledRejection").on("unhandledRejection", (cause) => {
    const message = `unhandled rejection in ${world.current.name}: ${cause}`;
    world.after(0, world.outside, () => {
      throw new Error(message, { cause });
    });
  });
  try {
    return await world.run(main);
  } finally {
    for (const step of undo.reverse()) step();
    syncBuiltinESMExports();
    process.removeAllListeners("unhandledRejection");
    for (const listener of listeners) process.on("unhandledRejection", listener);
  }
}
