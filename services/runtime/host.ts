import { once, setMaxListeners } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Config } from "../../schemas/config.ts";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import { Log, Reactors } from "../../streams/index.ts";
import { AuditTrail } from "./audit-trail.ts";
import { brakeRoutes, reactorChecks } from "./brake-routes.ts";
import { type Database, openDatabase } from "./database.ts";
import { Doctor } from "./doctor.ts";
import { doctorRoutes } from "./doctor-routes.ts";
import { createHttp, type Http } from "./http.ts";
import { Identity } from "./identity.ts";
import { keyRoutes } from "./key-routes.ts";
import { Tools } from "./mcp.ts";
import { createMetrics, metricsServer } from "./metrics.ts";
import { ownApi } from "./own-api.ts";
import { routeTools } from "./peer-tools.ts";
import { Peers } from "./peers.ts";
import type { Runtime, Service } from "./service.ts";
import { traceEffects, traceRequests } from "./spans.ts";
import { startTracing } from "./tracing.ts";
import { trailRoutes } from "./trail-routes.ts";

/** After this, requests that are still unanswered are cut off. */
const drainTimeoutMs = 10_000;

export interface Hosted {
  names: readonly string[];
  services: readonly ((runtime: Runtime) => Service | Promise<Service>)[];
  projectorsModule: string;
  /** Where the audit trail is also written, a record a line. */
  trailOutput?: { write(line: string): unknown };
}

export interface Host {
  url: string;
  metricsUrl: string;
  runtime: Runtime;
  identity: Identity;
  assertReady(): void;
  /** Stops taking requests, answers those in flight, and then stops the services. */
  stop(): Promise<void>;
}

/** Listens at once, whether or not NATS and Postgres are there yet. */
export async function startHost(config: Config, logger: Logger, hosted: Hosted): Promise<Host> {
  const draining = new AbortController();
  setMaxListeners(0, draining.signal);
  const tracer = await startTracing(hosted.names);
  const log = new Log(config.log, logger);
  const identity = new Identity(log, config);
  const http = await createHttp(identity, logger);
  const closeHttp = closerOf(http);
  const metrics = createMetrics(log);
  const metricsListener = metricsServer(metrics);
  if (tracer) {
    traceRequests(http, tracer);
    traceEffects(Reactors.of(log), tracer);
  }
  const url = () => urlOf(http.server);
  const peers = new Peers(config.serviceUrl, hosted.names);
  peers.forwardRoutes(http);
  routeTools(http, peers, url);
  const trail = new AuditTrail(log, metrics, config.gateway.salt, hosted.trailOutput);
  let database: Database | undefined;
  const runtime: Runtime = {
    config,
    logger,
    log,
    http,
    metrics,
    trail,
    doctor: new Doctor(),
    tools: new Tools(http, logger, trail),
    projectorsModule: hosted.projectorsModule,
    draining: draining.signal,
    identity,
    tracer,
    url,
    peers: () => peers.urls(),
    ownApi(name, grants) {
      const here = identity.ownToken(name, grants);
      const anywhere = identity.serviceToken(name, grants);
      return ownApi(async (path) => {
        const peer = peers.urlFor(path);
        return peer ? { url: peer, token: await anywhere() } : { url: url(), token: here };
      });
    },
    database() {
      if (!config.databaseUrl) throw new FleetlogError("NOT_CONFIGURED", "DATABASE_URL: required");
      database ??= openDatabase(config.databaseUrl, logger);
      return database;
    },
  };
  const services: Service[] = [identity];
  const assertReady = () => {
    if (draining.signal.aborted) throw new Error("draining");
    for (const service of services) service.assertReady?.();
  };
  const stop = async () => {
    draining.abort();
    await closeHttp();
    const stopped = Promise.all(services.map((service) => service.stop?.()));
    // A database that does not answer must not keep the process alive.
    const ended = stopped.then(() => database?.pool.end());
    await Promise.race([ended, sleep(drainTimeoutMs, undefined, { ref: false })]);
    await Promise.all([log.close(), tracer?.stop()]);
    metricsListener.close().closeAllConnections();
  };
  try {
    healthRoutes(http, assertReady);
    doctorRoutes(runtime, hosted.names, assertReady);
    keyRoutes(http, identity);
    trailRoutes(http, log, trail);
    brakeRoutes(http, Reactors.of(log));
    runtime.doctor.add(reactorChecks(Reactors.of(log)));
    for (const start of hosted.services) services.push(await start(runtime));
    await once(metricsListener.listen(config.metricsPort, config.host), "listening");
    await http.listen({ host: config.host, port: config.port, backlog: 4096 });
  } catch (error) {
    await stop();
    throw error;
  }
  const metricsUrl = `${urlOf(metricsListener)}/metrics`;
  return { url: urlOf(http.server), metricsUrl, runtime, identity, assertReady, stop };
}

function closerOf(http: Http): () => Promise<void> {
  const sockets = new Set<Socket>();
  http.server.on("connection", (socket: Socket) => {
    sockets.add(socket.once("close", () => sockets.delete(socket)));
  });
  // Node would wait for connections that go idle after the close, and for those never used.
  const closeIdle = () => {
    http.server.closeIdleConnections();
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
  };
  return async () => {
    const idle = setInterval(closeIdle, 50);
    const cutOff = setTimeout(() => http.server.closeAllConnections(), drainTimeoutMs);
    await http.close();
    clearInterval(idle);
    clearTimeout(cutOff);
  };
}

function urlOf(server: Server): string {
  const { address, family, port } = server.address() as AddressInfo;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}

function healthRoutes(http: Http, assertReady: () => void): void {
  const config = { access: "public" } as const;
  http.get("/healthz", { config, schema: { summary: "The process is alive" } }, () => ({
    status: "ok",
  }));
  const summary = "The log is reachable and loaded. Postgres is not needed for that.";
  http.get("/readyz", { config, schema: { summary } }, () => {
    try {
      assertReady();
    } catch (error) {
      throw new FleetlogError("LOG_UNAVAILABLE", messageOf(error));
    }
    return { status: "ready" };
  });
}
