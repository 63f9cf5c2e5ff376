import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** An OTLP/HTTP collector. `env` points a process at it. */
export async function traceCollector(defer) {
  const spans = [];
  const flat = (attributes = []) =>
    Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
  const server = createServer(async (request, response) => {
    if (request.url !== "/v1/traces") return response.writeHead(404).end();
    for (const { resource, scopeSpans } of (await json(request)).resourceSpans) {
      for (const span of scopeSpans.flatMap((scope) => scope.spans))
        spans.push({
          ...span,
          attributes: flat(span.attributes),
          resource: flat(resource.attributes),
        });
    }
    response.writeHead(200, { "content-type": "application/json" }).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close().closeAllConnections());
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${server.address().port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_BSP_SCHEDULE_DELAY: "50",
    OTEL_NODE_RESOURCE_DETECTORS: "env",
  };
  return { spans, env };
}
