import { setTimeout as sleep } from "node:timers/promises";
import { ErrorCode, type NatsConnection, NatsError } from "nats";
import { hasApiCode } from "./failures.ts";

const askAgainMs = 500;
/** A cluster elects a leader within 9 s of losing one. */
const electionMs = 10_000;
const temporarilyUnavailable = 10008;

function isUnanswered(error: unknown): boolean {
  const silences: string[] = [ErrorCode.Timeout, ErrorCode.NoResponders];
  const silent = error instanceof NatsError && !error.api_error && silences.includes(error.code);
  return silent || hasApiCode(error, temporarilyUnavailable);
}

/**
 * A cluster drops requests while it elects a leader, and places consumers on a server that has just
 * died. Waiting out each silence would add seconds to a failover, so this asks again meanwhile, and
 * gives the first answer. `discard` gets any later one.
 */
export function throughElection<T>(
  connection: NatsConnection,
  ask: () => Promise<T>,
  { signal, discard }: { signal?: AbortSignal; discard?(answer: T): void } = {},
): Promise<T> {
  if (!connection.info?.cluster) return ask();
  return new Promise((resolve, reject) => {
    const untilMs = performance.now() + electionMs;
    let settled = false;
    const answered = (answer: T) => {
      if (settled) discard?.(answer);
      settled = true;
      resolve(answer);
    };
    const failed = (error: unknown) => {
      if (isUnanswered(error) && performance.now() < untilMs && !signal?.aborted) return;
      settled = true;
      reject(error);
    };
    const keepAsking = async () => {
      while (!settled) {
        ask().then(answered, failed);
        await sleep(askAgainMs);
      }
    };
    void keepAsking();
  });
}
