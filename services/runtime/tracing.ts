import { hash, randomBytes } from "node:crypto";
import { version } from "./package.ts";

export interface SpanStart {
  /** A W3C `traceparent`. */
  parent?: string;
  /** Without a parent, all that concerns one record is in one trace. */
  record?: string;
  kind?: "SERVER" | "CLIENT" | "CONSUMER" | "INTERNAL";
  startMs?: number;
}

export type Attributes = Record<string, string | number | boolean | undefined>;

export interface Span {
  /** For whatever this span causes. */
  traceparent: string;
  /** Attributes are identifiers, never text that a person or a command wrote. */
  end(attributes: Attributes, outcome?: { failed?: boolean; name?: string }): void;
}

export interface Tracer {
  start(name: string, start: SpanStart): Span;
  stop(): Promise<void>;
}

export function traceIdOf(record: string): string {
  return hash("sha256", record).slice(0, 32);
}

/** The SDK reads the standard variables itself. Without a collector it is not even loaded. */
export async function startTracing(
  services: readonly string[],
  env = process.env,
): Promise<Tracer | undefined> {
  const collector = env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
  if (!(collector || env.OTEL_TRACES_EXPORTER) || env.OTEL_TRACES_EXPORTER === "none")
    return undefined;
  if (env.OTEL_SDK_DISABLED?.toLowerCase() === "true") return undefined;
  const [{ NodeSDK }, api, core, resources] = await Promise.all([
    import("@opentelemetry/sdk-node"),
    import("@opentelemetry/api"),
    import("@opentelemetry/core"),
    import("@opentelemetry/resources"),
  ]);
  let wantedTraceId: string | undefined;
  const sdk = new NodeSDK({
    resource: resources.defaultResource().merge(
      resources.resourceFromAttributes({
        "service.name": "fleetlog",
        "service.version": version,
        "fleetlog.services": [...new Set(services)].join(),
      }),
    ),
    idGenerator: {
      generateTraceId: () => wantedTraceId ?? randomBytes(16).toString("hex"),
      generateSpanId: () => randomBytes(8).toString("hex"),
    },
    // Context travels in events and headers, so no request pays for async hooks.
    contextManager: null as never,
    metricReaders: [],
    logRecordProcessors: [],
  });
  sdk.start();
  const tracer = api.trace.getTracer("fleetlog", version);
  return {
    start(name, { parent, record, kind = "INTERNAL", startMs: startTime }) {
      const remote = parent && core.parseTraceParent(parent);
      const context = remote
        ? api.trace.setSpanContext(api.ROOT_CONTEXT, { ...remote, isRemote: true })
        : api.ROOT_CONTEXT;
      wantedTraceId = record && !remote ? traceIdOf(record) : undefined;
      const attributes = { "fleetlog.record": record };
      const span = tracer.startSpan(
        name,
        { kind: api.SpanKind[kind], startTime, attributes },
        context,
      );
      const { traceId, spanId, traceFlags } = span.spanContext();
      return {
        traceparent: `00-${traceId}-${spanId}-0${traceFlags & 1}`,
        end(attributes, { failed, name } = {}) {
          if (name) span.updateName(name);
          if (failed) span.setStatus({ code: api.SpanStatusCode.ERROR });
          span.setAttributes(attributes).end();
        },
      };
    },
    async stop() {
      // A collector that is away must not turn a clean stop into a failure.
      await sdk.shutdown().catch(() => {});
      api.trace.disable();
    },
  };
}
