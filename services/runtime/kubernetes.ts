import { once } from "node:events";
import { type IncomingMessage, request as plain } from "node:http";
import { type RequestOptions, request as secure } from "node:https";
import { text } from "node:stream/consumers";
import type { KubeConfig } from "@kubernetes/client-node";

export const inCluster = "in-cluster";

export class KubernetesError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(`the API server answered ${status}: ${message}`);
  }
}

export interface KubernetesCall {
  method?: "GET" | "POST" | "PATCH";
  path: string;
  body?: unknown;
  signal?: AbortSignal;
  /** How long the server may say nothing. */
  silenceMs?: number;
}

/** The library takes half a second to load, so only a process that needs it does. */
export async function loadKubeConfig(source: string): Promise<KubeConfig> {
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  if (source === inCluster) config.loadFromCluster();
  else {
    try {
      config.loadFromFile(source);
    } catch (error) {
      // A YAML error quotes the lines around it, which may hold a credential.
      throw new Error(`${source}: ${String((error as Error).message).split("\n")[0]}`);
    }
  }
  return config;
}

/**
 * One API server. The client library supplies credentials and TLS; the requests are ours, because
 * its watch has no back-pressure and no deadline, and swallows errors.
 */
export class Cluster {
  #config: Promise<KubeConfig> | undefined;

  constructor(
    private readonly source: string,
    private readonly context?: string,
  ) {}

  async json<T>(call: KubernetesCall): Promise<T> {
    return JSON.parse(await text(await this.open(call)));
  }

  /** After any failure the kubeconfig is read again, for its credentials may be new. */
  async open(call: KubernetesCall): Promise<IncomingMessage> {
    try {
      this.#config ??= loadKubeConfig(this.source);
      return await this.#send(await this.#config, call);
    } catch (error) {
      this.#config = undefined;
      throw error;
    }
  }

  async #send(
    config: KubeConfig,
    { method = "GET", path, body, signal, silenceMs = 30_000 }: KubernetesCall,
  ) {
    if (this.context) config.setCurrentContext(this.context);
    const server = config.getCurrentCluster()?.server;
    if (!server)
      throw new Error(`${this.source} has no cluster for ${this.context ?? "its current context"}`);
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const options: RequestOptions = {
      method,
      signal,
      headers: { "content-type": type, "user-agent": "fleetlog" },
      timeout: silenceMs,
    };
    await config.applyToHTTPSOptions(options);
    const request = (server.startsWith("https:") ? secure : plain)(
      server.replace(/\/$/, "") + path,
      options,
    );
    let response: IncomingMessage | undefined;
    request.on("timeout", () =>
      (response ?? request).destroy(
        new Error(`the API server said nothing for ${silenceMs / 1000} s`),
      ),
    );
    // A failure after the answer has begun also ends the reading of it.
    request.on("error", () => {}).end(body === undefined ? undefined : JSON.stringify(body));
    [response] = (await once(request, "response")) as [IncomingMessage];
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const answer = await text(response);
    throw new KubernetesError(
      status,
      (/"message": ?"((?:[^"\\]|\\.){0,300})/.exec(answer)?.[1] ?? answer).slice(0, 300),
    );
  }
}
