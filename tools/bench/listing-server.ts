import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export interface Listed {
  kind: string;
  [key: string]: unknown;
}

export function resourceOf(kind: string): string {
  return `${kind.toLowerCase().replace(/y$/, "ie")}s`;
}

/** An API server that only lists, across namespaces and in pages. */
export class ListingServer {
  /** The resource of each request, a page at a time. */
  readonly requests: string[] = [];
  /** By resource: the status of each of its next answers. A 403 stays. */
  readonly faults = new Map<string, number[]>();
  groups = ["apps", "batch", "policy"];
  readonly #items = new Map<string, string[]>();
  readonly #server = createServer(({ url = "" }, response) =>
    this.#answer(new URL(url, "http://localhost"), response),
  );

  static async start(objects: Iterable<Listed> = []): Promise<ListingServer> {
    const server = new ListingServer();
    server.hold(objects);
    await once(server.#server.listen(0, "127.0.0.1"), "listening");
    return server;
  }

  /** Replaces everything that it has. */
  hold(objects: Iterable<Listed>): void {
    this.#items.clear();
    for (const { kind, ...item } of objects) {
      const resource = resourceOf(kind);
      if (!this.#items.has(resource)) this.#items.set(resource, []);
      this.#items.get(resource)?.push(JSON.stringify(item));
    }
  }

  kubeconfig(name: string): string {
    const { port } = this.#server.address() as AddressInfo;
    const cluster = { server: `http://127.0.0.1:${port}`, "insecure-skip-tls-verify": true };
    const contexts = [{ name, context: { cluster: name } }];
    return JSON.stringify({ clusters: [{ name, cluster }], contexts });
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  #answer({ pathname, searchParams }: URL, response: ServerResponse): void {
    const resource = pathname.split("/").at(-1) ?? "";
    // A watcher may be given the same cluster, and is kept waiting.
    if (resource === "events") return;
    this.requests.push(resource);
    const faults = this.faults.get(resource);
    const code = (faults?.[0] === 403 ? 403 : faults?.shift()) ?? 200;
    response.writeHead(code, { "content-type": "application/json" });
    if (code !== 200)
      response.end(JSON.stringify({ kind: "Status", message: `${resource} is refused`, code }));
    else if (resource === "apis")
      response.end(JSON.stringify({ groups: this.groups.map((name) => ({ name })) }));
    else {
      const items = this.#items.get(resource) ?? [];
      const start = Number(searchParams.get("continue"));
      const end = start + Number(searchParams.get("limit") ?? items.length);
      const metadata = {
        resourceVersion: "1",
        continue: end < items.length ? `${end}` : undefined,
      };
      response.end(`{"metadata":${JSON.stringify(metadata)},"items":[${items.slice(start, end)}]}`);
    }
  }
}
