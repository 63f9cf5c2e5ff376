import { z } from "zod";
import {
  type AuditStreams,
  type CollectMode,
  CollectRequest,
} from "../../../schemas/audit-streams.ts";
import { severities } from "../../../schemas/findings.ts";
import { callOf } from "../../runtime/http.ts";
import { requireGrant } from "../../runtime/identity.ts";
import type { ToolCall } from "../../runtime/mcp.ts";
import type { Runtime } from "../../runtime/service.ts";
import { requireAsker } from "../api.ts";
import { streamNamed } from "../streams.ts";
import type { Collection } from "./collect.ts";
import type { Collector } from "./collector.ts";

/** A findings document, the most severe first, with the fixes' files beside its findings. */
function printed({ findings: document, files }: Collection, limit?: number) {
  const findings = severities
    .flatMap((severity) => document.findings.filter((one) => one.severity === severity))
    .slice(0, limit);
  const paths = new Set(findings.map(({ remediation }) => remediation.path));
  const needed = files.filter(({ path }) => paths.has(path));
  return { ...document, findings, total: document.findings.length, files: needed };
}
export type Printed = ReturnType<typeof printed>;

export function collectRoutes(runtime: Runtime, streams: AuditStreams, collector: Collector): void {
  async function collect(audit: string, mode: CollectMode, asked: ToolCall, limit?: number) {
    requireGrant(asked.caller, "audits");
    if (mode === "publish") requireAsker(asked, "start a run");
    const stream = streamNamed(streams, audit);
    const call = { origin: asked.origin, signal: runtime.draining };
    await collector.assertAble(stream);
    if (mode === "print") return printed(await collector.print(stream, call), limit);
    return mode === "publish" ? collector.publish(stream, call) : collector.rehearse(stream, call);
  }

  runtime.http.post(
    "/v1/audits/:audit/collect",
    {
      config: { access: "audits" },
      schema: {
        summary: "Audit the clusters with the built-in checks",
        params: z.object({ audit: z.string() }),
        body: CollectRequest.nullish(),
      },
    },
    (request) => collect(request.params.audit, request.body?.mode ?? "publish", callOf(request)),
  );

  runtime.tools.add({
    name: "audit_collect",
    description:
      "Evaluates an audit stream's Kubernetes checks on every cluster, with no model. " +
      "With mode print it changes nothing and gives a findings document with the fixes' files, " +
      "to which you may add before you finish a run; `total` says if `limit` cut it short. " +
      "With mode publish it starts and finishes a run of its own.",
    input: z.object({
      audit: z.string().describe("Such as compliance-audit or obtainability-audit."),
      mode: CollectRequest.shape.mode.unwrap().default("print"),
      limit: z.int().min(1).max(10_000).default(50).describe("How many findings print gives."),
    }),
    readOnly: false,
    call: ({ audit, mode, limit }, asked) => collect(audit, mode, asked, limit),
  });
}
