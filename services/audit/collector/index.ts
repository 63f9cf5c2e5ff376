import type { AuditStreams } from "../../../schemas/audit-streams.ts";
import { GatewayConfig } from "../../../schemas/chat.ts";
import { readSettings } from "../../runtime/documents.ts";
import type { Runtime, Service } from "../../runtime/service.ts";
import type { Runs } from "../runs.ts";
import { Collector } from "./collector.ts";
import { collectRoutes } from "./routes.ts";

export { examinerOf } from "./collector.ts";

export async function startCollector(
  runtime: Runtime,
  streams: AuditStreams,
  runs: Runs,
): Promise<Service> {
  const collector = new Collector(runtime, runs);
  collectRoutes(runtime, streams, collector);
  const { watcher, gateway, agent } = runtime.config;
  if (watcher.sources.length === 0) return {};
  // The gateway's built-in commands cannot audit, and would fail each morning.
  const { executor } = await readSettings(GatewayConfig, gateway.file);
  const canAudit = executor ?? agent.FLEETLOG_MODEL;
  const scheduled = [...streams.values()].filter(
    ({ cron, runner }) => cron && (runner === "collector" || canAudit),
  );
  if (scheduled.length === 0) return {};
  const { startScheduler } = await import("./scheduler.ts");
  return startScheduler(runtime, { streams: scheduled, runs, collector });
}
