import { setMaxListeners } from "node:events";
import { type Logger, pino } from "pino";
import { busPort } from "../../services/runtime/port.ts";
import { type Handler, work } from "../../services/runtime/worker.ts";
import { Log } from "../../streams/index.ts";

export type { Handler, Job, Outcome, Said } from "../../services/runtime/worker.ts";

export interface ExecutorOptions {
  natsUrl: string;
  /** For a `tls://` server: a private CA, and a client certificate. */
  tls?: { caFile?: string; certFile?: string; keyFile?: string };
  /** A NATS `.creds` file, in place of a password in the URL. */
  credentialsFile?: string;
  /** As in the gateway's `executor: {bus: NAME}`. */
  name: string;
  /** Default: 1. */
  concurrency?: number;
  /** Whether a task whose worker dies is started again, at most twice. Default: it fails. */
  resumable?: boolean;
  /** Stops taking tasks. Those in hand are finished first. */
  signal?: AbortSignal;
  logger?: Logger;
}

/** Runs the gateway's tasks as a worker on the bus, until it is stopped. */
export async function runExecutor(handler: Handler, options: ExecutorOptions): Promise<void> {
  const { natsUrl: url, name, concurrency = 1, logger = pino({ level: "warn" }) } = options;
  const { signal = new AbortController().signal } = options;
  setMaxListeners(0, signal);
  const { tls, credentialsFile } = options;
  const inboxPrefix = `_INBOX_${name.replaceAll(".", "%2E")}`;
  const log = new Log(
    { url, tls, credentialsFile, inboxPrefix, replicas: 1, streams: {}, guest: true },
    logger,
  );
  try {
    await log.nextSession(signal).catch(() => {});
    await work(busPort(log, name), handler, {
      concurrency,
      resumable: options.resumable,
      logger,
      signal,
      abandoned: log.signal,
    });
  } finally {
    await log.close();
  }
}
