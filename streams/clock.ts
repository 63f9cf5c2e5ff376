import { FleetlogError } from "../schemas/errors.ts";

const maxSkewMs = 5000;

/** This machine's clock, held against JetStream's. Leases and TTLs rest on their agreeing. */
export class Clock {
  /** The server's time minus our monotonic clock, which a jump of the wall clock leaves alone. */
  #offsetMs = Number.NaN;
  readonly #serverTimeMs: () => Promise<number>;

  constructor(serverTimeMs: () => Promise<number>) {
    this.#serverTimeMs = serverTimeMs;
  }

  get #skewMs(): number {
    return Date.now() - (performance.now() + this.#offsetMs);
  }

  /** Asks the server only when the last answer no longer vouches for our clock. */
  async check(): Promise<void> {
    if (Math.abs(this.#skewMs) <= maxSkewMs) return;
    this.#offsetMs = (await this.#serverTimeMs()) - performance.now();
    if (Math.abs(this.#skewMs) <= maxSkewMs) return;
    const seconds = Math.round(this.#skewMs / 1000);
    const message = `this replica's clock is ${seconds} s from JetStream's; synchronise the clocks`;
    throw new FleetlogError("CLOCK_SKEW", message);
  }
}
