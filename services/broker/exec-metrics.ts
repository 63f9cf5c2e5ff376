import { Counter, Histogram, type Registry } from "prom-client";
import type { CommandStatus } from "../../schemas/audit-trail.ts";
import type { Http } from "../runtime/http.ts";

export interface Ending {
  status: Exclude<CommandStatus, "started">;
  exit_code?: number;
  duration_ms?: number;
}

/** The audit trail says whether a command ran, and the counter how it went. */
function counted({ status, exit_code }: Ending): string {
  if (status === "completed") return exit_code === 0 ? "success" : "error";
  return status === "rejected" || status === "failed" ? "error" : status;
}

export function commandCounter(metrics: Registry) {
  const invocations = new Counter({
    name: "kubeagents_tool_invocations_total",
    help: "Commands sent to the broker.",
    labelNames: ["tool", "subcommand", "status"],
    registers: [metrics],
  });
  const seconds = new Histogram({
    name: "kubeagents_tool_execution_duration_seconds",
    help: "How long the commands that ran took.",
    labelNames: ["tool"],
    buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60],
    registers: [metrics],
  });
  return (tool: string, subcommand: string, ending: Ending) => {
    invocations.inc({ tool, subcommand, status: counted(ending) });
    if (ending.duration_ms !== undefined) seconds.observe({ tool }, ending.duration_ms / 1000);
  };
}

/** Counts the answers of the broker's routes that are added after this, at no cost to others. */
export function countRequests(http: Http, metrics: Registry): void {
  const requests = new Counter({
    name: "kubeagents_credential_proxy_requests_total",
    help: "The broker's answers, by family of routes.",
    labelNames: ["endpoint", "status_code"],
    registers: [metrics],
  });
  http.addHook("onRoute", (route) => {
    const [endpoint] = /^\/v1\/(exec|vcs)\b/.exec(route.url) ?? [];
    if (!endpoint) return;
    route.onResponse = [
      ...[route.onResponse ?? []].flat(),
      async (_, reply) => requests.inc({ endpoint, status_code: reply.statusCode }),
    ];
  });
}
