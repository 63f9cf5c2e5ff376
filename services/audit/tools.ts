import { z } from "zod";
import { FinishRequest, RemediateRequest } from "../../schemas/audits.ts";
import type { ErrorCode, FleetlogError } from "../../schemas/errors.ts";
import type { Tools } from "../runtime/mcp.ts";
import type { AuditApi } from "./api.ts";

const audit = z.string().describe("The audit stream's id, such as compliance-audit.");

const documentShape = `{audit, scope: {clusters: [{name, location, project, checks_run: [{check, command}], checks_not_applicable?: [{check, reason}], limitations?}], skipped?: [{cluster, reason}]}, findings: [{check, severity: critical|major|minor, title, cluster, namespace?, object: Kind/name, impact, evidence: {command, excerpt?}, recommendation: {action, rationale, risk}, remediation: {kind: manifest|gcloud|manual, path?, note?}}], resolved_because?: [{check, cluster, namespace?, object, reason}]}`;

const advice: Partial<Record<ErrorCode, string>> = {
  INVALID_FINDINGS: "Correct every error, and call again. The run is still in flight.",
  BROKER_UNAVAILABLE: "Wait a little, and make the same call again.",
  RUN_IN_FLIGHT: "Somebody else is running this audit. Say so, and stop.",
};
const advise = ({ code }: FleetlogError) => advice[code];

export function auditTools(tools: Tools, api: AuditApi): void {
  tools.add({
    name: "audit_list",
    description: "List the fleet audits, each with its last run and its ledger issue.",
    input: z.object({}),
    readOnly: true,
    call: (_, call) => api.list(call),
  });
  tools.add({
    name: "audit_start",
    description:
      "Start a run of a fleet audit. Then inspect the fleet read-only, and call audit_finish within two hours.",
    input: z.object({ audit }),
    readOnly: false,
    call: (input, call) => api.start(input.audit, call),
    advise,
  });
  tools.add({
    name: "audit_finish",
    description: `Hand in a run's findings. fleetlog writes the ledger issue and the pull requests; never write them yourself. List only the checks that you ran. An earlier finding that is gone stays open unless resolved_because explains it. findings is ${documentShape}`,
    input: FinishRequest.extend({ audit, findings: z.looseObject({}) }),
    readOnly: false,
    async call({ audit, ...request }, call) {
      const { body, ...outcome } = await api.finish(audit, request, call);
      return request.dry_run ? { ...outcome, body } : outcome;
    },
    advise,
  });
  tools.add({
    name: "audit_remediate",
    description:
      "Open fix pull requests for findings of an audit's last run, only when a person has asked for them.",
    input: RemediateRequest.extend({ audit }),
    readOnly: false,
    call: ({ audit, ...request }, call) => api.remediate(audit, request, call),
    advise,
  });
}
