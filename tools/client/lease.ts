import { setTimeout as sleep } from "node:timers/promises";
import type { Write, Written } from "../../schemas/writes.ts";
import { ApiError } from "./transport.ts";

type Send = (write: Write, signal?: AbortSignal) => Promise<Written>;

/** A claim that is renewed in the background until it is ended or lost. */
export class Lease {
  readonly #ended = new AbortController();
  #deadline: NodeJS.Timeout | undefined;

  private constructor(
    private readonly send: Send,
    readonly field: string,
    readonly token: number,
    private readonly onLost: () => void,
  ) {}

  /** Undefined if another copy has the task. */
  static async claim(send: Send, field: string, seconds: number | undefined, onLost: () => void) {
    const askedMs = performance.now();
    try {
      const claimed = await send({ op: "claim", field, lease_seconds: seconds });
      const lease = new Lease(send, field, claimed.version, onLost);
      void lease.#keep(askedMs, (claimed.lease_seconds ?? 0) * 1000);
      return lease;
    } catch (error) {
      if (error instanceof ApiError && error.code === "ALREADY_CLAIMED") return undefined;
      throw error;
    }
  }

  /** Stops renewing. */
  end(): void {
    clearTimeout(this.#deadline);
    this.#ended.abort();
  }

  /** A release that fails costs only the rest of the lease. */
  async release(): Promise<void> {
    this.end();
    await this.send({ op: "release", field: this.field, expected_version: this.token }).catch(
      () => {},
    );
  }

  async #keep(firstAskedMs: number, leaseMs: number): Promise<void> {
    const { signal } = this.#ended;
    try {
      for (let askedMs = firstAskedMs; !signal.aborted;) {
        // Counted from the request, by our own clock, so that we stop before the server gives the
        // task away, even when we cannot hear from it.
        const leftMs = askedMs + leaseMs - performance.now();
        clearTimeout(this.#deadline);
        this.#deadline = setTimeout(this.onLost, Math.min(leftMs, 2 ** 31 - 1));
        await sleep(Math.max(0, Math.min(leftMs / 3, 3_600_000)), undefined, { signal });
        askedMs = performance.now();
        await this.send({ op: "renew", field: this.field, expected_version: this.token }, signal);
      }
    } catch {
      if (!signal.aborted) this.onLost();
    }
  }
}
