import { setTimeout as sleep } from "node:timers/promises";
import { FleetlogError } from "../../schemas/errors.ts";
import type { SqlResult } from "../../schemas/forensics.ts";
import { Usage } from "../../schemas/usage.ts";
import { keepTrying } from "../../streams/index.ts";
import { Cluster } from "../runtime/kubernetes.ts";
import type { Runtime, Service } from "../runtime/service.ts";

const publishEveryMs = 5 * 60_000;

const columns = Object.keys(Usage.shape).map(
  (name) =>
    `${name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)}::float8 AS "${name}"`,
);

/** Keeps a `PlatformAgent`'s `status.usage` current. Every replica writes the same figures. */
function publish(runtime: Runtime, resource: string, usage: () => Promise<Usage>): Promise<void> {
  const { config, logger, log, draining: signal } = runtime;
  const { source } = config.kubernetes;
  if (!source)
    throw new FleetlogError("NOT_CONFIGURED", "FLEETLOG_PLATFORM_AGENT needs FLEETLOG_KUBECONFIG");
  const cluster = new Cluster(source);
  const [namespace, name] = resource.split("/");
  const path = `/apis/kubeagents.x-k8s.io/v1alpha1/namespaces/${namespace}/platformagents/${name}/status`;
  return keepTrying(
    `the status of ${resource}`,
    { logger, signal, maxPauseMs: 60_000 },
    async () => {
      await log.nextSession(signal);
      while (!log.observeOnly) {
        await cluster.json({
          method: "PATCH",
          path,
          body: { status: { usage: await usage() } },
          signal,
        });
        await sleep(publishEveryMs, undefined, { signal });
      }
    },
  );
}

export function start(runtime: Runtime): Service {
  const api = runtime.ownApi("fleetlog:usage", ["forensics"]);
  const usage = async () => {
    const body = { query: `SELECT ${columns.join()} FROM usage`, timeout_seconds: 120 };
    return (await api<SqlResult>("/v1/sql", { body, signal: runtime.draining })).rows[0] as Usage;
  };
  const schema = {
    summary: "How much has been done, counted from the log",
    response: { 200: Usage },
  };
  runtime.http.get("/v1/usage", { config: { access: "operate" }, schema }, usage);
  const resource = runtime.config.telemetry.FLEETLOG_PLATFORM_AGENT;
  const publishing = resource ? publish(runtime, resource, usage) : undefined;
  return { stop: async () => publishing };
}
