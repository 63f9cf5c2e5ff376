import { z } from "zod";
import { FleetlogError, hasCode, parseOrThrow, Refused } from "../../schemas/errors.ts";
import { ExecRequest, type ExecResult } from "../../schemas/exec.ts";
import type { Entry } from "../runtime/audit-trail.ts";
import { asKnownError } from "../runtime/http.ts";
import type { ToolCall } from "../runtime/mcp.ts";
import { redactText } from "../runtime/redaction.ts";
import type { Runtime } from "../runtime/service.ts";
import type { Admission } from "./admission.ts";
import { runChild } from "./child.ts";
import { commandCounter, type Ending } from "./exec-metrics.ts";
import type { Block } from "./grammar.ts";
import { Launcher } from "./launcher.ts";
import { judge } from "./policy.ts";
import { clusterFor, clustersOf, placeOf } from "./targets.ts";

type Call = ToolCall & { signal: AbortSignal };

/** What is known of a command so far, for its audit records. */
interface Progress {
  about: Partial<Entry> & { tool: string; subcommand: string };
  start(): Promise<void>;
  ranFromMs?: number;
}

const ownKubeconfig: Block = {
  rule: "kubernetes.identity-change-forbidden",
  message: "kubeconfig would change the broker's identity or server; name a cluster instead",
};

function blocked({ rule, message }: Block): Refused {
  const code = "SECURITY_POLICY_BLOCKED";
  return new Refused({ error: code, status: "blocked", code, rule, message });
}

function endingOf(error: FleetlogError): Ending & Partial<Entry> {
  const { code, message, status } = error;
  if (code === "SECURITY_POLICY_BLOCKED")
    return { status: "blocked", message, rule: z.string().parse(error.body.rule) };
  if (code === "CREDENTIAL_PROXY_BUSY") return { status: "busy", message };
  // What is wrong with a request may quote it.
  return status < 500 ? { status: "rejected", message: code } : { status: "failed", message };
}

/** Judges, admits, runs and audits the commands that agents send. */
export class Commands {
  readonly clusters;
  readonly #launcher: Launcher;
  readonly #count;
  readonly #running = new Set<Promise<unknown>>();

  constructor(
    private readonly runtime: Runtime,
    private readonly admission: Admission,
  ) {
    this.clusters = clustersOf(runtime);
    this.#launcher = new Launcher(runtime.config.exec);
    this.#count = commandCounter(runtime.metrics);
  }

  /** It parses the request itself, so that one that is rejected is audited too. */
  run(request: unknown, call: Call): Promise<ExecResult> {
    const running = this.#audited(request, call).finally(() => this.#running.delete(running));
    this.#running.add(running);
    return running;
  }

  async stop(): Promise<void> {
    await Promise.allSettled(this.#running);
    await this.#launcher.close();
  }

  async #audited(request: unknown, call: Call): Promise<ExecResult> {
    const common = { event_type: "tool_execution_audit", pod: call.caller.pod } as const;
    const audit = this.runtime.trail.call("broker", call, common);
    const about: Progress["about"] = { tool: "other", subcommand: "other" };
    const progress: Progress = { about, start: () => audit.start(about) };
    const end = (outcome: string, ending: Ending) => {
      this.#count(about.tool, about.subcommand, ending);
      return audit.end(outcome, { ...about, ...ending });
    };
    try {
      const result = await this.#run(parseOrThrow(ExecRequest, request), call, progress);
      const { exitCode: exit_code, durationMs: duration_ms } = result;
      await end("accepted", { status: "completed", exit_code, duration_ms });
      return result;
    } catch (error) {
      if (!call.signal.aborted) {
        const known = asKnownError(error);
        await end(known.code, endingOf(known));
        throw error;
      }
      const duration_ms = progress.ranFromMs && Math.round(performance.now() - progress.ranFromMs);
      await end("ABORTED", { status: "abandoned", duration_ms });
      throw new FleetlogError("ABORTED", "the caller hung up");
    }
  }

  async #run(request: ExecRequest, { caller, signal }: Call, progress: Progress) {
    const { record, requestId, sessionId: session_id, maxOutputBytes, timeoutSeconds } = request;
    const verdict = judge(request.argv);
    const named = { tool: verdict.tool, subcommand: verdict.subcommand, record, session_id };
    Object.assign(progress.about, named, requestId && { request_id: requestId });
    progress.about.message = `${verdict.tool} ${verdict.subcommand}`;
    const discovery = await this.clusters();
    progress.about.cluster = discovery.clusters.find(({ name }) => name === request.cluster)?.name;
    if (verdict.block) throw blocked(verdict.block);
    if (request.kubeconfig) throw blocked(ownKubeconfig);
    const { tool, command } = verdict;
    const cluster = clusterFor(discovery, tool, command, request.cluster);
    Object.assign(progress.about, { cluster: cluster?.name }, placeOf(command));
    const { FLEETLOG_EXEC_MAX_OUTPUT: capBytes, FLEETLOG_EXEC_WITHOUT_LOG: withoutLog } =
      this.runtime.config.exec;
    const work = async () => {
      const [launch] = await Promise.all([
        this.#launcher.launchOf(tool, command, cluster),
        progress.start().catch((error) => withoutLog || Promise.reject(notRun(error))),
      ]);
      if (timeoutSeconds) launch.timeoutMs = timeoutSeconds * 1000;
      progress.ranFromMs = performance.now();
      return runChild(launch, Math.min(capBytes, maxOutputBytes ?? Infinity), signal);
    };
    const ran = await this.admission.run(signal, work, caller.task?.context);
    // What a credential plugin says when it fails goes to standard error.
    const stderr = redactText(ran.stderr);
    return { status: "completed" as const, ...ran, stderr, cluster: cluster?.name };
  }
}

function notRun(error: unknown): FleetlogError {
  const why = hasCode(error, "LOG_FULL") ? error.message : "the log is not answering";
  const message = `the command was not run, because it could not be audited: ${why}`;
  return new FleetlogError(hasCode(error, "LOG_FULL") ? "LOG_FULL" : "LOG_UNAVAILABLE", message);
}
