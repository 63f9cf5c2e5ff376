import type { z } from "zod";
import {
  type AuditList,
  clusterRetired,
  type FinishRequest,
  type RemediateRequest,
  type Run,
} from "../../schemas/audits.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { requireGrant } from "../runtime/identity.ts";
import type { ToolCall } from "../runtime/mcp.ts";
import { noRunInFlight, runOf } from "./decide.ts";
import { bareCluster } from "./identity.ts";
import type { Audits } from "./publish.ts";
import { remediate } from "./remediate.ts";
import type { Runs } from "./runs.ts";
import { headOf, isOpen, memoryOf, runInFlight, valuesOf } from "./state.ts";
import { streamNamed } from "./streams.ts";

/** What callers may do, the same over HTTP and MCP. */
export class AuditApi {
  constructor(
    private readonly audits: Audits,
    private readonly runs: Runs,
    private readonly signal: AbortSignal,
  ) {}

  async list({ caller }: ToolCall): Promise<AuditList> {
    requireGrant(caller, "audits");
    const { store, streams, settings } = this.audits;
    const audits = [...streams.values()].map(async ({ id: audit, name, cron }) => {
      const state = await store.read(audit);
      const { report } = headOf(state);
      const run = runInFlight(state, new Date().toISOString());
      const memory = memoryOf(state, settings.repository ?? "");
      const last_run = report && {
        ...{ at: report.at, status: report.status, counts: report.counts },
        published: !report.repository || memory?.at === report.at,
      };
      return { audit, name, cron, in_flight: run && runOf(run), last_run, url: memory?.url };
    });
    return { audits: await Promise.all(audits) };
  }

  async start(audit: string, call: ToolCall): Promise<Run> {
    return (await this.#givenRun(audit, call)) ?? this.runs.start(audit, call.origin);
  }

  async finish(audit: string, request: z.output<typeof FinishRequest>, call: ToolCall) {
    const given = await this.#givenRun(audit, call);
    return this.runs.finish({ audit, ...request, run: given?.run ?? request.run }, call.origin);
  }

  async abandon(audit: string, reason: string, call: ToolCall): Promise<Run> {
    const run = (await this.#givenRun(audit, call)) ?? (await this.#inFlight(audit));
    if (!run) throw noRunInFlight(audit);
    await this.runs.abandon(audit, run.run, reason, call.origin);
    return runOf(run);
  }

  remediate(audit: string, request: RemediateRequest, call: ToolCall) {
    requireAsker(call, "ask for pull requests");
    return remediate(this.audits, audit, request, { origin: call.origin, signal: this.signal });
  }

  /** A cluster that leaves the scope proves nothing, so its findings stay until someone says so. */
  async retire(audit: string, cluster: string, call: ToolCall): Promise<{ findings: number }> {
    requireAsker(call, "retire a cluster");
    const { store, streams } = this.audits;
    const state = await store.read(streamNamed(streams, audit).id);
    const { length } = valuesOf(state.findings).filter(
      (finding) =>
        isOpen(finding) && [finding.cluster, bareCluster(finding.cluster)].includes(cluster),
    );
    if (length === 0)
      throw new FleetlogError("NOT_FOUND", `${audit} has no open finding in ${cluster}`);
    await store.execute(
      audit,
      { note: { type: clusterRetired, data: { audit, cluster } } },
      call.origin,
    );
    return { findings: length };
  }

  async #inFlight(audit: string) {
    const { store, streams } = this.audits;
    return runInFlight(await store.read(streamNamed(streams, audit).id), new Date().toISOString());
  }

  /** The run in flight if it is the caller's task's. A task that nobody asked for has no other. */
  async #givenRun(audit: string, call: ToolCall): Promise<Run | undefined> {
    requireUnconfined(call);
    const { task } = call.caller;
    const run = task && (await this.#inFlight(audit));
    if (run && run.task === task?.id) return runOf(run);
    requireAsker(call, `work on ${audit}, since no run of it in flight was given to this task`);
    return undefined;
  }
}

function requireUnconfined({ caller }: ToolCall): void {
  requireGrant(caller, "audits");
  if (caller.task?.pullRequest)
    throw new FleetlogError("FORBIDDEN", "this task may change nothing but its own pull request");
}

export function requireAsker(call: ToolCall, what: string): void {
  requireUnconfined(call);
  const { task } = call.caller;
  if (task && !task.asker)
    throw new FleetlogError("FORBIDDEN", `nobody asked for this task, so it may not ${what}`);
}
