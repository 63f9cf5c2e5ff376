import type { Logger } from "pino";
import { messageOf } from "../../schemas/errors.ts";
import { keepTrying } from "../../streams/index.ts";

interface Reconnecting {
  logger: Logger;
  signal: AbortSignal;
  maxPauseMs: number;
  /** After a connection that was up for this long, the back-off starts again from nothing. */
  steadyMs: number;
  /** Since when, by `performance.now()`, it has been up. Undefined once it is down. */
  onChange(upSinceMs: number | undefined): void;
}

/** Connects again whenever `connect` ends, until `signal` fires. `connect` says when it is up. */
export async function keepConnected(
  what: string,
  options: Reconnecting,
  connect: (setUp: (up: boolean) => void) => Promise<void>,
): Promise<void> {
  const { logger, signal, steadyMs, onChange } = options;
  let upSinceMs: number | undefined;
  const setUp = (up: boolean) => {
    if (up === (upSinceMs !== undefined)) return;
    upSinceMs = up ? performance.now() : undefined;
    onChange(upSinceMs);
  };
  while (!signal.aborted) {
    await keepTrying(what, options, async () => {
      const error = await connect(setUp).catch((error) => error);
      const steady = upSinceMs !== undefined && performance.now() - upSinceMs >= steadyMs;
      setUp(false);
      if (!steady) throw error ?? new Error("the connection closed");
      if (error && !signal.aborted) logger.warn(`${what}: ${messageOf(error)}`);
    });
  }
}
