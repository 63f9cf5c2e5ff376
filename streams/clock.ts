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

  /**
   * Vouches for the clock as it was at the call, so read the time just before: it may jump again
   * while the server is asked, which happens only when the last answer no longer fits.
   */
  check(): Promise<void> | undefined {
    const ownOffsetMs = Date.now() - performance.now();
    const fits = Math.abs(ownOffsetMs - this.#offsetMs) <= maxSkewMs;
    return fits ? undefined : this.#askServer(ownOffsetMs);
  }

  async #askServer(ownOffsetMs: number): Promise<void> {
    this.#offsetMs = (await this.#serverTimeMs()) - performance.now();
    const skewMs = ownOffsetMs - this.#offsetMs;
    if (Math.abs(skewMs) <= maxSkewMs) return;
    const seconds = Math.round(skewMs / 1000);
    const message = `this replica's clock is ${seconds} s from JetStream's; synchronise the clocks`;
    throw new FleetlogError("CLOCK_SKEW", message);
  }
}
