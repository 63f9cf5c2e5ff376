import { NatsError } from "nats";
import pRetry from "p-retry";
import type { Logger } from "pino";
import { FleetlogError, messageOf } from "../schemas/errors.ts";

/** JetStream's `err_code`s that we act on. */
export const apiCodes = {
  accountFull: 10002,
  serverFull: 10023,
  noMessage: 10037,
  streamExists: 10058,
  streamNotFound: 10059,
  wrongLastSequence: 10071,
  storeFailed: 10077,
  anotherInFlight: 10164,
} as const;

export function hasApiCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof NatsError && codes.includes(error.api_error?.err_code ?? 0);
}

export function unavailable(cause: unknown): FleetlogError {
  if (cause instanceof FleetlogError) return cause;
  const message = `the log is unavailable (${messageOf(cause)}); try again shortly`;
  return new FleetlogError("LOG_UNAVAILABLE", message, { cause });
}

/** A failure to store something in `name`, as its caller should hear of it. */
export function notStored(name: string, cause: unknown): FleetlogError {
  const { accountFull, serverFull, storeFailed } = apiCodes;
  if (!hasApiCode(cause, accountFull, serverFull, storeFailed)) return unavailable(cause);
  return storeIsFull(name, cause);
}

export function storeIsFull(name: string, cause: unknown): FleetlogError {
  const message = `${name} is full (${messageOf(cause)}); raise its quota or free disk space`;
  return new FleetlogError("LOG_FULL", message, { cause });
}

/** Runs `work` until it returns or `signal` fires. A failure is logged when it changes. */
export async function keepTrying(
  what: string,
  {
    logger,
    signal,
    maxPauseMs = 1000,
  }: { logger: Logger; signal: AbortSignal; maxPauseMs?: number },
  work: () => Promise<void>,
): Promise<void> {
  let last = { message: "", atMs: 0 };
  const attempt = () =>
    work().catch((error) => {
      if (signal.aborted) return;
      const message = messageOf(error);
      if (message !== last.message || Date.now() - last.atMs > 60_000) {
        logger.warn(`${what}: ${message}`);
        last = { message, atMs: Date.now() };
      }
      // Wrapped, because p-retry gives up on a TypeError.
      throw new Error(message, { cause: error });
    });
  const options = {
    retries: Number.POSITIVE_INFINITY,
    minTimeout: 50,
    maxTimeout: maxPauseMs,
    signal,
  };
  await pRetry(attempt, options).catch((error) => {
    if (!signal.aborted) throw error;
  });
}
