import { LRUCache } from "lru-cache";
import { FleetlogError } from "../../schemas/errors.ts";
import { type Discovery, discover, type Found } from "../runtime/clusters.ts";
import { redactText } from "../runtime/redaction.ts";
import type { Runtime } from "../runtime/service.ts";
import { workloadOf } from "../runtime/workloads.ts";
import { type Command, flagValue } from "./grammar.ts";
import { objectsOf } from "./kubectl-policy.ts";
import type { Program } from "./policy.ts";

/** The clusters that the watcher would find, looked for when they are needed. */
export function clustersOf({ config, logger }: Runtime): () => Promise<Discovery> {
  const found = new LRUCache<string, Discovery>({
    max: 1,
    ttl: 10_000,
    async fetchMethod() {
      const discovery = await discover(config.watcher.sources, config.watcher.ownName);
      for (const [file, problem] of discovery.problems) logger.warn(`skipping ${file}: ${problem}`);
      return discovery;
    },
  });
  return () => found.forceFetch("all");
}

/** The cluster that a command is for. gcloud, and kubectl's own version, need none. */
export function clusterFor(
  { clusters, problems }: Discovery,
  tool: Program,
  command: Command,
  given: string | undefined,
): Found | undefined {
  const names = [given, flagValue(command, "context")].filter(Boolean);
  const fitting = clusters.filter(({ name, context }) =>
    names.every((one) => one === name || one === context),
  );
  // While a kubeconfig is broken, the one cluster that is left may not be the one that is meant.
  if (fitting.length === 1 && (names.length > 0 || problems.size === 0)) return fitting[0];
  const isClient = command.flags.findLast(([name]) => name === "client");
  const isLocal = tool === "gcloud" || (isClient && (isClient[1] ?? "true") === "true");
  if (isLocal && names.length === 0) return undefined;
  if (clusters.length === 0) {
    const message =
      problems.size > 0
        ? "the broker cannot read its kubeconfig; its log says why"
        : "the broker has no cluster: set FLEETLOG_CLUSTERS, or give fleetlog dev a --kubeconfig";
    throw new FleetlogError("NOT_CONFIGURED", message);
  }
  const known = clusters.map(({ name }) => name).join(", ");
  throw new FleetlogError("INVALID_REQUEST", `name one cluster, of ${known}`);
}

const kinds: [RegExp, string][] = [
  [/^(po|pods?)$/, "Pod"],
  [/^(rs|replicasets?)$/, "ReplicaSet"],
  [/^jobs?$/, "Job"],
  [/^(deploy(ments?)?|sts|statefulsets?|ds|daemonsets?|cj|cronjobs?)$/, "Workload"],
];

/** The only operands that reach the audit trail, and only if they are shaped like names. */
export function placeOf(command: Command): { namespace?: string; workload?: string } {
  const asName = (text = "") =>
    /^[a-z0-9][a-z0-9.-]{0,252}$/.test(text) && redactText(text) === text ? text : undefined;
  const [[type = "", given] = []] = objectsOf(command);
  const [, kind] =
    kinds.find(([names]) => names.test(type.toLowerCase().split(".")[0] ?? "")) ?? [];
  const name = asName(given);
  return {
    namespace: asName(flagValue(command, "namespace")),
    workload: kind && name && workloadOf(kind, name),
  };
}
