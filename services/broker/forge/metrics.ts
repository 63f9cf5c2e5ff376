import type { FastifyRequest } from "fastify";
import { Counter, type Registry } from "prom-client";
import { hasCode } from "../../../schemas/errors.ts";
import type { Proposal } from "../../../schemas/forge.ts";
import type { Verb } from "../../../schemas/vcs.ts";

type Status = "success" | "error" | "blocked" | "busy" | "abandoned";

export function statusOf(error: unknown, { raw }: FastifyRequest): Exclude<Status, "success"> {
  if (raw.socket.destroyed) return "abandoned";
  if (hasCode(error, "CREDENTIAL_PROXY_BUSY")) return "busy";
  const blocked = hasCode(
    error,
    "FORBIDDEN",
    "OBSERVE_ONLY",
    "REPOSITORY_NOT_MANAGED",
    "PROTECTED_BRANCH",
    "CLONED_BRANCH",
    "BRANCH_NOT_OURS",
    "PROPOSAL_NOT_OURS",
  );
  return blocked ? "blocked" : "error";
}

export function vcsMetrics(registry: Registry) {
  const requests = new Counter({
    name: "kubeagents_vcs_requests_total",
    help: "Requests to the version-control verbs.",
    labelNames: ["verb", "status"],
    registers: [registry],
  });
  const merged = new Counter({
    name: "kubeagents_vcs_proposals_merged_total",
    help: "The broker's own proposals that its reads showed merged, once each per process.",
    registers: [registry],
  });
  const counted = new Set<string>();
  return {
    count: (verb: Verb | "other", status: Status) => requests.inc({ verb, status }),
    sawMerged({ node_id }: Proposal) {
      if (!counted.has(node_id)) merged.inc();
      counted.add(node_id);
    },
  };
}
