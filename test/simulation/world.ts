import { createHash } from "node:crypto";

const realImmediate = setImmediate;
const stepsPerTurn = 64;
const longestRunMs = 600_000;

export const epochMs = Date.parse("2027-01-01T00:00:00Z");

/** Something with a clock and timers of its own, which can be frozen or killed. */
export class Process {
  skewMs = 0;
  dead = false;
  /** While it is frozen: the events that it has missed. */
  missed: Event[] | undefined;
  readonly freezes: { fromMs: number; untilMs: number }[] = [];
  /** What the operating system does once it has gone. */
  readonly onDeath: (() => void)[] = [];

  constructor(readonly name: string) {}
}

export interface Event {
  atMs: number;
  order: number;
  process: Process;
  run: (() => unknown) | undefined;
}

/**
 * Virtual time and seeded chance. Events run one at a time, each until its promises have settled,
 * so whatever an event starts belongs to that event's process.
 */
export class World {
  nowMs = 0;
  /** Servers, clients and faults: everything that is not a replica. */
  readonly outside = new Process("outside");
  current = this.outside;
  /** How often each fault, and each thing that a rule is about, has happened. */
  readonly counts: Record<string, number> = {};
  /** By fault: its chance at each opportunity. */
  rates: Record<string, number> = {};
  readonly #trace = createHash("sha256");
  /** The next is last. */
  readonly #events: Event[] = [];
  #order = 0;
  #state: number;
  #outsideWork: Promise<unknown> | undefined;

  constructor(
    seed: number,
    private readonly print?: (line: string) => void,
  ) {
    this.#state = createHash("sha256").update(String(seed)).digest().readUInt32BE();
  }

  /** A Weyl sequence through MurmurHash3's finaliser. */
  random(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  between(least: number, most: number): number {
    return least + this.random() * (most - least);
  }

  pick<T>(items: readonly T[]): T {
    return items[Math.floor(this.random() * items.length)];
  }

  count(what: string, times = 1): void {
    this.counts[what] = (this.counts[what] ?? 0) + times;
  }

  /** Whether the fault strikes at this opportunity. */
  strikes(fault: string): boolean {
    if (!this.rates[fault] || this.random() >= this.rates[fault]) return false;
    this.fault(fault);
    return true;
  }

  fault(name: string, detail = ""): void {
    this.count(name);
    this.note(`FAULT ${name} ${detail}`);
  }

  note(line: string): void {
    this.#trace.update(`${this.nowMs} ${line}`);
    this.print?.(`${this.nowMs.toFixed(1).padStart(9)} ${line}`);
  }

  get trace(): string {
    return this.#trace.copy().digest("hex");
  }

  at(atMs: number, process: Process, run: () => unknown): Event {
    const event = { atMs, order: this.#order++, process, run };
    this.#insert(event);
    return event;
  }

  after(delayMs: number, process: Process, run: () => unknown): Event {
    return this.at(this.nowMs + delayMs, process, run);
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, this.current, resolve));
  }

  /** Runs `work` in another process. If that dies, no answer ever comes. */
  call<T>(process: Process, work: () => T | Promise<T>): Promise<T> {
    const caller = this.current;
    return new Promise((resolve, reject) => {
      const back = (settle) => (value) => this.after(0.1, caller, () => settle(value));
      this.after(0.1, process, () => (async () => work())().then(back(resolve), back(reject)));
    });
  }

  /** Virtual time stands still for real I/O. */
  waitFor<T>(work: Promise<T>): Promise<T> {
    this.#outsideWork = Promise.allSettled([this.#outsideWork, work]);
    return work;
  }

  kill(process: Process): void {
    process.dead = true;
    for (const step of process.onDeath.splice(0)) step();
  }

  freeze(process: Process, ms: number): void {
    const missed: Event[] = [];
    process.missed = missed;
    process.freezes.push({ fromMs: this.nowMs, untilMs: this.nowMs + ms });
    this.after(ms, this.outside, () => {
      process.missed = undefined;
      for (const event of missed) this.#insert(event);
    });
  }

  /** Runs events until `main` is over. */
  async run<T>(main: () => Promise<T>): Promise<T> {
    let over = false;
    let result: Promise<T> | undefined;
    const end = () => {
      over = true;
    };
    this.after(0, this.outside, () => {
      result = main();
      result.then(end, end);
    });
    const step = () => {
      if (over || this.#outsideWork) return;
      try {
        this.#step();
      } catch (error) {
        result = Promise.reject(error);
        result.catch(end);
      }
    };
    while (!over) {
      // Node settles all promises between two immediates, and many can share a turn of its loop.
      for (let count = 0; count < stepsPerTurn; count++) realImmediate(step);
      await new Promise((next) => realImmediate(next));
      const work = this.#outsideWork;
      await work;
      if (this.#outsideWork === work) this.#outsideWork = undefined;
    }
    return result;
  }

  #step(): void {
    for (;;) {
      const event = this.#events.pop();
      if (!event || this.nowMs > longestRunMs) throw new Error("the run waits for ever");
      const { process, run } = event;
      if (!run || process.dead) continue;
      if (process.missed) {
        process.missed.push(event);
        continue;
      }
      this.nowMs = Math.max(this.nowMs, event.atMs);
      this.current = process;
      run();
      return;
    }
  }

  #insert(event: Event): void {
    let [low, high] = [0, this.#events.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      const other = this.#events[middle];
      if ((other.atMs - event.atMs || other.order - event.order) > 0) low = middle + 1;
      else high = middle;
    }
    this.#events.splice(low, 0, event);
  }
}
