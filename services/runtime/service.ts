import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { Config } from "../../schemas/config.ts";
import type { Grant } from "../../schemas/keys.ts";
import type { Log } from "../../streams/index.ts";
import type { Database } from "./database.ts";
import type { Http } from "./http.ts";
import type { Tools } from "./mcp.ts";
import type { OwnApi } from "./own-api.ts";

/** What a process gives each service that it hosts. */
export interface Runtime {
  config: Config;
  logger: Logger;
  log: Log;
  http: Http;
  tools: Tools;
  metrics: Registry;
  /** The process's own HTTP API, called as this identity. */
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

/** Several parts as one service. */
export function allOf(parts: readonly Service[]): Service {
  return {
    assertReady() {
      for (const part of parts) part.assertReady?.();
    },
    stop: async () => void (await Promise.all(parts.map((part) => part.stop?.()))),
  };
}
