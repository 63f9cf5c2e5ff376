import type { FastifyRequest } from "fastify";
import type { Reactors } from "../../streams/index.ts";
import { type Http, traceparentOf } from "./http.ts";
import type { Tracer } from "./tracing.ts";

const untraced = ["/healthz", "/readyz", "/openapi.json"];

function recordOf({ method, params, caller }: FastifyRequest): string | undefined {
  const { class: className, id } = params as Record<string, string | undefined>;
  return method === "POST" && className && id ? `${className}/${id}` : caller?.task?.record;
}

function toolOf({ routeOptions, body }: FastifyRequest): string | undefined {
  const { method, params } = (body ?? {}) as { method?: string; params?: { name?: unknown } };
  if (routeOptions.url !== "/mcp" || method !== "tools/call") return undefined;
  return /^\w{1,64}$/.exec(String(params?.name))?.[0];
}

/** A span for each request that has been let in. */
export function traceRequests(http: Http, tracer: Tracer): void {
  http.addHook("onRequest", async (request, reply) => {
    const { method, routeOptions, caller } = request;
    const route = routeOptions.url;
    if (!route || untraced.includes(route)) return;
    const start = {
      kind: "SERVER",
      parent: traceparentOf(request),
      record: recordOf(request),
    } as const;
    const span = tracer.start(`${method} ${route}`, start);
    request.headers.traceparent = span.traceparent;
    reply.raw.once("close", () => {
      const status = reply.raw.statusCode;
      const tool = toolOf(request);
      const attributes = {
        "http.request.method": method,
        "http.route": route,
        "http.response.status_code": status,
        "session.id": caller?.task?.context,
        "fleetlog.task.id": caller?.task?.id,
        "gen_ai.tool.name": tool,
      };
      span.end(attributes, { failed: status >= 500, name: tool && `tools/call ${tool}` });
    });
  });
}

export function traceEffects(reactors: Reactors, tracer: Tracer): void {
  reactors.on("attempt", ({ reactor, origin, record, attempt, startMs, failed }) => {
    const start = { kind: "CLIENT", parent: origin.traceparent, record, startMs } as const;
    const attributes = {
      "fleetlog.attempt": attempt,
      "fleetlog.correlation_id": origin.correlationid,
    };
    tracer.start(`effect ${reactor}`, start).end(attributes, { failed });
  });
}
