import type { FastifyRequest } from "fastify";
import type { Http } from "./http.ts";
import { forward, forwardedHeader, type Peers } from "./peers.ts";

const servicesWithTools = ["records", "broker", "gitops", "audit", "forensics"];
const listTimeoutMs = 5000;
const invalidParams = -32602;

interface Listed {
  name: string;
}

/** A process that does not answer has no tools for now, and the others' still work. */
async function toolsAt(url: string, { headers }: FastifyRequest): Promise<Listed[]> {
  try {
    const response = await fetch(`${url}/mcp`, {
      method: "POST",
      headers: {
        authorization: headers.authorization ?? "",
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
        [forwardedHeader]: "1",
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" }),
      signal: AbortSignal.timeout(listTimeoutMs),
    });
    return ((await response.json()) as { result?: { tools: Listed[] } }).result?.tools ?? [];
  } catch {
    return [];
  }
}

/** Makes `/mcp` serve every service's tools, wherever they run. Call it before the route is added. */
export function routeTools(http: Http, peers: Peers, ownUrl: () => string): void {
  const others = peers.urls(servicesWithTools);
  if (others.length === 0) return;
  const owners = new Map<string, string>();
  const list = async (request: FastifyRequest) => {
    const urls = [...others, ownUrl()];
    const lists = await Promise.all(urls.map((url) => toolsAt(url, request)));
    for (const [index, url] of urls.entries())
      for (const { name } of lists[index] ?? []) owners.set(name, url);
    return [...new Map(lists.flat().map((tool) => [tool.name, tool])).values()];
  };
  http.addHook("preHandler", async (request, reply) => {
    if (request.routeOptions.url !== "/mcp" || request.method !== "POST") return;
    if (request.headers[forwardedHeader]) return;
    const { id, method, params } = (request.body ?? {}) as {
      id?: unknown;
      method?: string;
      params?: Listed;
    };
    if (method === "tools/list")
      return reply.send({ jsonrpc: "2.0", id, result: { tools: await list(request) } });
    if (method === "tools/call" && params && !owners.has(params.name)) await list(request);
    // The records service always has tools, so its greeting says that there are some.
    const url =
      method === "tools/call"
        ? owners.get(params?.name ?? "")
        : (peers.urlOf("records") ?? ownUrl());
    const error = { code: invalidParams, message: "no service that is up has this tool" };
    if (!url) return reply.send({ jsonrpc: "2.0", id, error });
    if (url !== ownUrl()) await forward(url, request, reply, JSON.stringify(request.body ?? null));
  });
}
