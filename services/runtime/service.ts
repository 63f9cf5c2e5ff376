import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { Config } from "../../schemas/config.ts";
import type { Grant } from "../../schemas/keys.ts";
import type { Log } from "../../streams/index.ts";
import type { AuditTrail } from "./audit-trail.ts";
import type { Database } from "./database.ts";
import type { Doctor } from "./doctor.ts";
import type { Http } from "./http.ts";
import type { Identity } from "./identity.ts";
import type { Tools } from "./mcp.ts";
import type { OwnApi } from "./own-api.ts";
import type { Tracer } from "./tracing.ts";

/** What a process gives each service that it hosts. */
export interface Runtime {
  config: Config;
  logger: Logger;
  log: Log;
  http: Http;
  tools: Tools;
  metrics: Registry;
  trail: AuditTrail;
  /** Takes the service's checks for `fleetlog doctor`. */
  doctor: Doctor;
  identity: Identity;
  /** Absent unless a collector is set. */
  tracer?: Tracer;
  /** This process's own address, once it listens. */
  url(): string;
  /** The addresses of the services that run in other processes. */
  peers(): string[];
  /** fleetlog's own HTTP API, in whichever process serves the path, called as this identity. */
  ownApi(identity: string, grants?: readonly Grant[]): OwnApi;
  /** Throws when `DATABASE_URL` is not set. */
  database(): Database;
  /** The URL of a module whose `projectors` are every service's, hosted here or not. */
  projectorsModule: string;
  /** Fires when the process starts to drain. Open-ended responses end then. */
  draining: AbortSignal;
}

export interface Service {
  /** Throws, saying why, while the service cannot take requests. */
  assertReady?(): void;
  /** Called once the requests in flight have been answered. */
  stop?(): Promise<void>;
}

/** Rejects if `signal` fires first. */
export async function untilReady(
  parts: readonly { isReady: boolean }[],
  signal: AbortSignal,
): Promise<void> {
  while (!parts.every(({ isReady }) => isReady)) await sleep(20, undefined, { signal });
}

/** Several parts as one service. */
export function allOf(parts: readonly Service[]): Service {
  return {
    assertReady() {
      for (const part of parts) part.assertReady?.();
    },
    stop: async () => void (await Promise.all(parts.map((part) => part.stop?.()))),
  };
}
