import { randomUUID } from "node:crypto";
import pRetry from "p-retry";
import type { HistoryEntry, RecordView } from "../../schemas/record-views.ts";
import type { Write, Written } from "../../schemas/writes.ts";
import {
  type AgentWrite,
  decisionKey,
  hasNews,
  type Post,
  requestFor,
  versionOf,
} from "./agent.ts";
import type { Client, Filters } from "./client.ts";
import { Lease } from "./lease.ts";
import { ApiError } from "./transport.ts";

export interface CycleOptions {
  /** A task to hold while deciding, so that copies share the work. */
  claimField?: string;
  /** Default: the class's. */
  leaseSeconds?: number;
  filters?: Filters;
  /** How many times in a row to decide while the premises keep moving. Default: 5. */
  maxAttempts?: number;
}

/** `idle`: nothing new, or no longer wanted. `busy`: another copy has the task. */
export type Outcome = "written" | "idle" | "busy" | "lease-lost" | "stopped";

export interface Shift {
  post: Post;
  client: Client;
  options: CycleOptions;
  stopping: AbortSignal;
  /** Fires a little after `stopping`, which leaves time to record finished work and release. */
  stopped: AbortSignal;
}

export class PremisesKeptMoving extends Error {}

/** Repeats a call for as long as the server is away. */
export function patiently<T>(signal: AbortSignal, call: () => Promise<T>): Promise<T> {
  return pRetry(call, {
    retries: Number.POSITIVE_INFINITY,
    minTimeout: 100,
    maxTimeout: 1000,
    signal,
    shouldRetry: ({ error }) => error instanceof ApiError && error.isTransient,
  });
}

function refusedAs(error: unknown, ...codes: ApiError["code"][]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

function matches({ fields }: RecordView, filters: Filters = {}): boolean {
  return Object.entries(filters).every(([field, wanted]) =>
    [wanted].flat().some((value) => String(value) === String(fields[field]?.value)),
  );
}

/** One turn on one record: read, claim, decide, write; and again while the write is stale. */
export class Cycle {
  /** The highest version of each field that the watch has shown since this began. */
  readonly #seen = new Map<string, number>();
  #deciding: { record: RecordView; abort: AbortController } | undefined;
  #lease: Lease | undefined;
  #leaseLost = false;

  constructor(
    private readonly shift: Shift,
    private readonly name: string,
  ) {}

  observe({ op, field, version }: HistoryEntry): void {
    if (op === "archive") this.#leaseLost = true;
    else if (field && version) this.#seen.set(field, version);
    this.#abortIfOvertaken();
  }

  async run(): Promise<Outcome> {
    const { post, options, stopping } = this.shift;
    const onStop = () => this.#abortIfOvertaken();
    stopping.addEventListener("abort", onStop);
    try {
      let record = await this.#readIfWanted();
      if (record && post.claimField) {
        if (record.fields[post.claimField]?.value || !(await this.#claim(post.claimField)))
          return "busy";
        // Another copy may have come and gone since the first read.
        record = await this.#readIfWanted();
      }
      for (let attempt = 1; record; attempt++) {
        const outcome = await this.#attempt(record);
        if (outcome) return outcome;
        if (attempt >= (options.maxAttempts ?? 5)) {
          throw new PremisesKeptMoving(`the premises moved under ${attempt} decisions in a row`);
        }
        record = await this.#readIfWanted();
      }
      return "idle";
    } finally {
      stopping.removeEventListener("abort", onStop);
      await this.#lease?.release();
    }
  }

  async #claim(field: string): Promise<boolean> {
    const send = async (write: Write, signal?: AbortSignal) =>
      (await this.#send([write], signal))[0] as Written;
    this.#lease = await Lease.claim(send, field, this.shift.options.leaseSeconds, () => {
      this.#leaseLost = true;
      this.#abortIfOvertaken();
    });
    return this.#lease !== undefined;
  }

  /** Under one idempotency key however often it is sent, so that it lands once. */
  #send(writes: Write[], signal = this.shift.stopped): Promise<Written[]> {
    const options = { idempotencyKey: randomUUID(), signal };
    return patiently(signal, () => this.shift.client.writeAll(this.name, writes, options));
  }

  async #readIfWanted(): Promise<RecordView | undefined> {
    const { client, post, options, stopping } = this.shift;
    try {
      const { record } = await patiently(stopping, () => client.read(this.name, stopping));
      return matches(record, options.filters) && hasNews(post, record) ? record : undefined;
    } catch (error) {
      if (stopping.aborted || refusedAs(error, "NOT_FOUND", "RECORD_ARCHIVED")) return undefined;
      throw error;
    }
  }

  /** Why this copy should do no more on the record, if so. */
  #ending(): Outcome | undefined {
    const lease = this.#lease;
    const superseded = lease && (this.#seen.get(lease.field) ?? 0) > lease.token;
    if (this.#leaseLost || superseded) return "lease-lost";
    return this.shift.stopping.aborted ? "stopped" : undefined;
  }

  #abortIfOvertaken(): void {
    if (!this.#deciding) return;
    const { record, abort } = this.#deciding;
    const moved = this.shift.post.agent.reads.find(
      (field) => (this.#seen.get(field) ?? 0) > versionOf(record, field),
    );
    const reason = this.#ending() ?? (moved && `${moved} moved`);
    if (reason) abort.abort(new Error(reason));
  }

  /** Undefined when the premises moved, and the agent should decide again. */
  async #attempt(record: RecordView): Promise<Outcome | undefined> {
    const decided = await this.#decide(record);
    if (!decided) return this.#ending();
    try {
      // Sent even if it is known to be stale: what was done on an old plan belongs in history.
      await this.#send(requestFor(this.shift.post, record, decided, this.#lease?.token));
    } catch (error) {
      if (refusedAs(error, "ALREADY_HANDLED", "RECORD_ARCHIVED")) return "idle";
      if (!refusedAs(error, "STALE_PREMISE", "VERSION_CONFLICT", "LEASE_LOST")) throw error;
      const claimMoved = error.moved.some(
        ({ field, record }) => !record && field === this.#lease?.field,
      );
      this.#leaseLost ||= claimMoved || error.code === "LEASE_LOST";
      return this.#ending();
    }
    this.#lease?.end();
    this.#lease = undefined;
    return "written";
  }

  /** Undefined when the decision was cut short. */
  async #decide(record: RecordView): Promise<AgentWrite[] | undefined> {
    const { post } = this.shift;
    const abort = new AbortController();
    const { signal } = abort;
    const checkpoint = async (sections: Record<string, unknown>) => {
      const based_on = this.#lease && [`${this.#lease.field}@${this.#lease.token}`];
      await this.#send([{ op: "checkpoint", sections, based_on }]);
    };
    this.#deciding = { record, abort };
    this.#abortIfOvertaken();
    try {
      signal.throwIfAborted();
      const context = { record, key: decisionKey(post, record), signal, checkpoint };
      const decided = (await post.agent.decide(record.fields, context)) ?? [];
      if (!Array.isArray(decided)) throw new Error("decide must return an array of writes");
      // After an abort, returning nothing is giving up, not having handled it.
      return signal.aborted && decided.length === 0 ? undefined : decided;
    } catch (error) {
      if (signal.aborted) return undefined;
      throw error;
    } finally {
      this.#deciding = undefined;
    }
  }
}
