import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

interface Metadata {
  uid: string;
  resourceVersion?: string;
}

/** The list and watch of Events, as the API server documents them, over a history that we write. */
export class ReplayingServer {
  token = "first";
  /** Answers every request with this status, or with nothing at all. */
  fault: number | "mute" | undefined;
  /** A watch from before this version gets 410. */
  compactedAt = 0;
  lists = 0;
  readonly #history: string[] = [];
  readonly #current = new Map<string, string>();
  readonly #watches = new Set<ServerResponse>();
  readonly #server = createServer((request, response) => this.#answer(request, response));

  static async start(): Promise<ReplayingServer> {
    const server = new ReplayingServer();
    await once(server.#server.listen(0, "127.0.0.1"), "listening");
    return server;
  }

  get watching(): boolean {
    return this.#watches.size > 0;
  }

  get version(): number {
    return this.#history.length;
  }

  kubeconfig(name: string): string {
    const server = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    return JSON.stringify({
      "current-context": name,
      clusters: [{ name, cluster: { server, "insecure-skip-tls-verify": true } }],
      users: [{ name, user: { token: this.token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    });
  }

  /** Adds Events, or changes those with the same uid. */
  emit(events: readonly { metadata: Metadata }[]): void {
    const lines = events.map((event) => {
      const { uid } = event.metadata;
      const object = JSON.stringify({
        ...event,
        metadata: { ...event.metadata, resourceVersion: String(this.version + 1) },
      });
      const line = `{"type":"${this.#current.has(uid) ? "MODIFIED" : "ADDED"}","object":${object}}\n`;
      this.#current.set(uid, object);
      this.#history.push(line);
      return line;
    });
    if (this.fault !== "mute") for (const watch of this.#watches) watch.write(lines.join(""));
    else this.#watches.clear();
  }

  hangUp(): void {
    this.#server.closeAllConnections();
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const { pathname, searchParams: query } = new URL(request.url ?? "", "http://server");
    const known = request.headers.authorization === `Bearer ${this.token}`;
    const refusal = this.fault ?? (!known ? 401 : pathname !== "/api/v1/events" && 403);
    if (refusal === "mute") return;
    if (refusal)
      response
        .writeHead(refusal)
        .end(JSON.stringify({ kind: "Status", message: "refused", code: refusal }));
    else if (query.has("watch")) this.#watch(query, response);
    else {
      const from = Number(query.get("continue"));
      const to = from + Number(query.get("limit"));
      const items = [...this.#current.values()];
      const metadata = {
        resourceVersion: String(this.version),
        continue: to < items.length ? String(to) : "",
      };
      this.lists += Number(from === 0);
      response.end(
        `{"metadata":${JSON.stringify(metadata)},"items":[${items.slice(from, to).join(",")}]}`,
      );
    }
  }

  #watch(query: URLSearchParams, response: ServerResponse): void {
    const from = Number(query.get("resourceVersion"));
    if (from < this.compactedAt) {
      response.end(
        `${JSON.stringify({ type: "ERROR", object: { code: 410, message: "too old resource version" } })}\n`,
      );
      return;
    }
    response.flushHeaders();
    response.write(this.#history.slice(from).join(""));
    this.#watches.add(response);
    const end = () => this.fault !== "mute" && this.#watches.delete(response) && response.end();
    const timer = setTimeout(end, Number(query.get("timeoutSeconds")) * 1000);
    response.once("close", () => {
      clearTimeout(timer);
      this.#watches.delete(response);
    });
  }
}

/** A warning from the kubelet about a pod, named `NAMESPACE/POD`. */
export function podEvent(pod: string, reason: string, message: string, rest: object = {}) {
  const [namespace, name] = pod.split("/");
  const now = new Date().toISOString();
  return {
    metadata: {
      name: `${name}.${reason}`.toLowerCase(),
      namespace,
      uid: `${name}-${namespace}-${reason}`,
    },
    involvedObject: { kind: "Pod", namespace, name, uid: `${name}-${namespace}` },
    source: { component: "kubelet", host: "node-1" },
    ...{ reason, message, type: "Warning", count: 1, firstTimestamp: now, lastTimestamp: now },
    ...rest,
  };
}
