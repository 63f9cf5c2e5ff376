import { EventEmitter, once, setMaxListeners } from "node:events";
import {
  type ConnectionOptions,
  connect,
  Events,
  type JetStreamClient,
  type JetStreamManager,
  type NatsConnection,
  type ObjectStore,
  StorageType,
} from "nats";
import type { Logger } from "pino";
import gte from "semver/functions/gte.js";
import type { StreamName } from "../schemas/envelope.ts";
import { FleetlogError, messageOf } from "../schemas/errors.ts";
import { Clock } from "./clock.ts";
import {
  ensureStreams,
  maxMessageBytes,
  payloadBucket,
  type StreamOptions,
} from "./definitions.ts";
import { keepTrying, unavailable } from "./failures.ts";

/** Earlier servers do not sync their Raft log, whatever `sync_interval` says. */
export const minServerVersion = "2.10.23";

const requestTimeoutMs = 2000;

/** One unbroken stretch of connection. What was learned in it is checked again in the next. */
export interface Session {
  connection: NatsConnection;
  client: JetStreamClient;
  manager: JetStreamManager;
  payloads: ObjectStore;
  clock: Clock;
  lost: AbortSignal;
}

export interface LogOptions extends StreamOptions {
  /** One or more `nats://[USER:PASSWORD@]HOST:PORT`, separated by commas. */
  url: string;
  /** For a client that only appends: it neither creates nor checks the streams. */
  guest?: boolean;
}

/** The connection to JetStream. It connects in the background, and again for ever. */
export class Log extends EventEmitter<{
  connected: [];
  committed: [{ stream: StreamName; events: number; seconds: number }];
  conflict: [StreamName];
}> {
  #session: Session | undefined;
  #whyDown = "not connected yet";
  #connection: NatsConnection | undefined;
  readonly #closing = new AbortController();
  readonly #options: LogOptions;

  constructor(
    options: LogOptions,
    readonly logger: Logger,
  ) {
    super();
    this.#options = options;
    setMaxListeners(0, this, this.signal);
    const connection = connectionOptions(options.url);
    void keepTrying("NATS", this, () => this.#stayConnected(connection));
  }

  /** Fires when the log is closed. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  /** Throws `LOG_UNAVAILABLE` at once while there is none. */
  get session(): Session {
    if (!this.#session) throw unavailable(this.#whyDown);
    return this.#session;
  }

  assertConnected(): void {
    void this.session;
  }

  async nextSession(signal: AbortSignal): Promise<Session> {
    while (!this.#session) await once(this, "connected", { signal });
    return this.#session;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#connection?.close();
  }

  async #stayConnected(options: ConnectionOptions): Promise<void> {
    const lost = new AbortController();
    setMaxListeners(0, lost.signal);
    let connection: NatsConnection | undefined;
    try {
      connection = await connect(options);
      this.#connection = connection;
      if (this.signal.aborted) return;
      this.#session = await openSession(connection, this.#options, lost.signal);
      this.logger.info(`NATS: connected to nats-server ${connection.info?.version}`);
      this.emit("connected");
      void this.#learnServers(connection, options);
      throw (await connection.closed()) ?? new Error("the connection was lost");
    } catch (error) {
      this.#whyDown = messageOf(error);
      throw error;
    } finally {
      this.#session = undefined;
      lost.abort(unavailable(this.#whyDown));
      await connection?.close();
    }
  }

  /** A cluster names its other members, which are worth trying when this one goes. */
  async #learnServers(connection: NatsConnection, options: ConnectionOptions): Promise<void> {
    const configured = [connectionOptions(this.#options.url).servers].flat();
    const learn = () => {
      options.servers = [...new Set([...configured, ...(connection.info?.connect_urls ?? [])])];
    };
    learn();
    for await (const status of connection.status()) if (status.type === Events.Update) learn();
  }
}

function connectionOptions(urls: string) {
  const servers = urls.split(",").map((text) => {
    const url = URL.parse(text.trim());
    if (url && /^(nats|tls):$/.test(url.protocol) && url.host) return url;
    throw new FleetlogError("NOT_CONFIGURED", "NATS_URL: expected nats://HOST:PORT");
  });
  const user = decodeURIComponent(servers[0]?.username ?? "");
  const pass = decodeURIComponent(servers[0]?.password ?? "");
  return {
    servers: servers.map((url) => url.host),
    ...(pass ? { user, pass } : user && { token: user }),
    ...(servers[0]?.protocol === "tls:" && { tls: {} }),
    name: "fleetlog",
    // We reconnect ourselves: the client would carry requests and subscriptions across the gap.
    reconnect: false,
    timeout: requestTimeoutMs,
    pingInterval: 2000,
    maxPingOut: 3,
    noAsyncTraces: true,
  } satisfies ConnectionOptions;
}

async function openSession(
  connection: NatsConnection,
  options: LogOptions,
  lost: AbortSignal,
): Promise<Session> {
  const version = connection.info?.version ?? "0.0.0";
  if (!gte(version, minServerVersion)) {
    throw new Error(`nats-server ${version} can lose writes; use ${minServerVersion} or later`);
  }
  if ((connection.info?.max_payload ?? 0) < maxMessageBytes) {
    throw new Error("nats-server's max_payload must be at least 1MB, which is its default");
  }
  const manager = await connection.jetstreamManager({ timeout: requestTimeoutMs });
  if (!options.guest) await ensureStreams(manager, options);
  const payloads = await connection.jetstream({ timeout: 10_000 }).views.os(payloadBucket.name, {
    storage: StorageType.File,
    replicas: options.replicas,
    max_bytes: payloadBucket.quotaBytes,
  });
  const clock = new Clock(async () => {
    const info = await manager.streams.info("RECORDS").catch((error) => {
      throw unavailable(error);
    });
    return Date.parse(info.ts ?? "");
  });
  const client = connection.jetstream({ timeout: requestTimeoutMs });
  return { connection, client, manager, payloads, clock, lost };
}
