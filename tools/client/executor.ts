import { setMaxListeners } from "node:events";
import { type Logger, pino } from "pino";
import { appendReport } from "../../services/gateway/conversations.ts";
import { type Port, pollMs } from "../../services/gateway/dispatch.ts";
import { type Handler, work } from "../../services/gateway/worker.ts";
import { Appender, askBus, Log } from "../../streams/index.ts";

export type { Handler, Job, Outcome, Said } from "../../services/gateway/worker.ts";

export interface ExecutorOptions {
  natsUrl: string;
  /** As in the gateway's `executor: {bus: NAME}`. */
  name: string;
  /** Default: 1. */
  concurrency?: number;
  /** Stops taking tasks. Those in hand are finished first. */
  signal?: AbortSignal;
  logger?: Logger;
}

/** Runs the gateway's tasks as a worker on the bus, until it is stopped. */
export async function runExecutor(handler: Handler, options: ExecutorOptions): Promise<void> {
  const { natsUrl: url, name, concurrency = 1, logger = pino({ level: "warn" }) } = options;
  const { signal = new AbortController().signal } = options;
  setMaxListeners(0, signal);
  const log = new Log({ url, replicas: 1, streams: {}, guest: true }, logger);
  const appender = new Appender(log, "CHAT");
  const timeoutMs = 2 * pollMs;
  const port: Port = {
    next: (request) => askBus(log, name, "next", request, timeoutMs),
    sync: (request) => askBus(log, name, "sync", request, timeoutMs),
    report: (id, report) => appendReport(appender, name, id, report),
  };
  try {
    await log.nextSession(signal).catch(() => {});
    await work(port, handler, { concurrency, logger, signal, abandoned: log.signal });
  } finally {
    await log.close();
  }
}
