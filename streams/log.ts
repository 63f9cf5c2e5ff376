import { EventEmitter, once, setMaxListeners } from "node:events";
import {
  Events,
  type JetStreamClient,
  type JetStreamManager,
  type NatsConnection,
  type ObjectStore,
} from "nats";
import type { Logger } from "pino";
import type { StreamName } from "../schemas/envelope.ts";
import { FleetlogError, messageOf } from "../schemas/errors.ts";
import { Asker } from "./asker.ts";
import { Clock } from "./clock.ts";
import { type Access, connectTo, requestTimeoutMs, serversOf } from "./connection.ts";
import { ensureStores, type StreamOptions, storeNames } from "./definitions.ts";
import { throughElection } from "./election.ts";
import { keepTrying, unavailable } from "./failures.ts";
import { serverHazards } from "./hazards.ts";
import { giveWayToImport } from "./import-lock.ts";
import { type Monitoring, reportsOf } from "./monitoring.ts";

export { minServerVersion } from "./hazards.ts";

/** One unbroken stretch of connection. What was learned in it is checked again in the next. */
export interface Session {
  connection: NatsConnection;
  asker: Asker;
  client: JetStreamClient;
  manager: JetStreamManager;
  payloads: ObjectStore;
  clock: Clock;
  lost: AbortSignal;
}

export interface LogOptions extends StreamOptions, Access, Monitoring {
  /** For an executor, which may only append to CHAT: it neither creates nor checks the streams. */
  guest?: boolean;
  /** For the import itself, which every other connection gives way to. */
  importing?: boolean;
  observeOnly?: boolean;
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
  /** A cluster names its other members, which are worth trying when this one goes. */
  #learned: string[] = [];

  constructor(
    readonly options: LogOptions,
    readonly logger: Logger,
  ) {
    super();
    setMaxListeners(0, this, this.signal);
    // A malformed URL is refused now, and not tried for ever.
    serversOf(options.url);
    void keepTrying("NATS", this, () => this.#stayConnected());
  }

  /** Everything is recorded, and nothing may act on the outside world. */
  get observeOnly(): boolean {
    return this.options.observeOnly ?? false;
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

  async #stayConnected(): Promise<void> {
    const lost = new AbortController();
    setMaxListeners(0, lost.signal);
    let connection: NatsConnection | undefined;
    try {
      connection = await connectTo(this.options, this.#learned);
      this.#connection = connection;
      if (this.signal.aborted) return;
      this.#session = await openSession(connection, this.options, lost.signal);
      this.logger.info(`NATS: connected to nats-server ${connection.info?.version}`);
      this.emit("connected");
      void this.#learnServers(connection);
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

  async #learnServers(connection: NatsConnection): Promise<void> {
    const learn = () => {
      this.#learned = connection.info?.connect_urls ?? [];
    };
    learn();
    for await (const status of connection.status()) if (status.type === Events.Update) learn();
  }
}

/** The cluster's own, and each stream's. Whatever else is wrong is found by what comes next. */
async function leadersElected(connection: NatsConnection, manager: JetStreamManager) {
  if (!connection.info?.cluster) return;
  await Promise.allSettled([
    throughElection(connection, () => manager.getAccountInfo()),
    ...storeNames.map((name) => throughElection(connection, () => manager.streams.info(name))),
  ]);
}

async function openSession(
  connection: NatsConnection,
  options: LogOptions,
  lost: AbortSignal,
): Promise<Session> {
  const { guest } = options;
  const [hazard] = serverHazards(connection, guest ? [] : await reportsOf(options));
  if (hazard) throw new Error(`${hazard.problem}; ${hazard.fix}`);
  const manager = await connection.jetstreamManager({ timeout: requestTimeoutMs, checkAPI: false });
  const clock = new Clock(async () => {
    const info = await manager.streams.info(guest ? "CHAT" : "RECORDS").catch((error) => {
      throw unavailable(error);
    });
    return Date.parse(info.ts ?? "");
  });
  const client = connection.jetstream({ timeout: requestTimeoutMs });
  if (!guest) await leadersElected(connection, manager);
  if (!guest && !options.importing) await giveWayToImport(connection, manager);
  const payloads = guest ? undefined : await ensureStores(connection, manager, options);
  return {
    connection,
    asker: new Asker(connection, options.inboxPrefix),
    client,
    manager,
    clock,
    lost,
    get payloads() {
      if (payloads) return payloads;
      throw new FleetlogError("TOO_LARGE", "an executor's report must fit in one message");
    },
  };
}
