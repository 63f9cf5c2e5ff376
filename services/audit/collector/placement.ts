import { neighbours, podFields, reliabilityCheck } from "./check.ts";
import type { PodSpec } from "./pod-spec.ts";
import { derived, podsOf, servicesOf } from "./view.ts";

const hostKeys = ["kubernetes.io/hostname", "metadata.name"];
const zoneKeys = ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];

/** The one value of these node labels that the pod accepts, if there is only one. */
function pinnedTo({ nodeSelector, affinity }: PodSpec, keys: string[]): string | undefined {
  const selected = keys.map((key) => nodeSelector?.[key]).find(Boolean);
  if (selected) return selected;
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  // Terms are alternatives, so one that does not name the label accepts any value of it.
  const accepted = (required?.nodeSelectorTerms ?? []).flatMap<string | undefined>(
    (term) =>
      [...term.matchExpressions, ...term.matchFields].find(
        ({ key, operator }) => operator === "In" && keys.includes(key),
      )?.values,
  );
  return new Set(accepted).size === 1 ? accepted[0] : undefined;
}

const rigidScheduling = reliabilityCheck({
  title: "can run on only one node or in only one zone",
  impact: "When that node or zone is lost or full, its pods have nowhere to go.",
  action: "Select nodes by a label that several have, or make the affinity a preference.",
  rationale: "The scheduler can then move it.",
  risk: "A pod that depends on that node's disk or address fails elsewhere.",
  proof: podFields("nodeName", "nodeSelector", "affinity.nodeAffinity"),
  judge({ template: { spec }, hasOwnVolumes }) {
    const host = spec.nodeName || pinnedTo(spec, hostKeys);
    if (host) return { severity: "critical", excerpt: `requires the node ${host}` };
    const zone = pinnedTo(spec, zoneKeys);
    // A StatefulSet has to be in the zone of its disks.
    if (!zone || hasOwnVolumes) return;
    return { severity: "major", excerpt: `requires the zone ${zone}` };
  },
});

function spreadingOf({ affinity, topologySpreadConstraints: constraints }: PodSpec) {
  const {
    requiredDuringSchedulingIgnoredDuringExecution: required = [],
    preferredDuringSchedulingIgnoredDuringExecution: preferred = [],
  } = affinity?.podAntiAffinity ?? {};
  const isAdvisory = constraints.some((one) => one.whenUnsatisfiable === "ScheduleAnyway");
  if (isAdvisory || preferred.length > 0) return "advisory";
  return constraints.length + required.length > 0 ? "required" : "none";
}

const noSpread = reliabilityCheck({
  title: "does not spread its replicas",
  impact: "All of them may land on one node, and be lost together.",
  action: "Add a topologySpreadConstraint on kubernetes.io/hostname.",
  rationale: "Replicas protect against a failed node only on different nodes.",
  risk: "A strict constraint leaves pods pending in a small cluster.",
  proof: podFields("topologySpreadConstraints", "affinity.podAntiAffinity"),
  judge({ replicas = 0, template }) {
    if (replicas < 2 || spreadingOf(template.spec) !== "none") return;
    return {
      severity: "minor",
      excerpt: "several replicas, no spread constraint or anti-affinity",
    };
  },
});

const hasSeveralNodes = derived(
  (view) => view.all("nodes").filter(({ spec }) => !spec?.unschedulable).length > 1,
);

const spreadNotAchieved = reliabilityCheck({
  title: "has every ready replica on one node",
  impact: "It asks to be spread and is not, so that node's loss is an outage.",
  action: "Set whenUnsatisfiable: DoNotSchedule, and restart the workload.",
  rationale: "The scheduler gives up a preference when room is short, and never comes back to it.",
  risk: "A pod stays pending until another node has room.",
  needs: ["services", "pods", "nodes"],
  proof: neighbours("pods", "spec.nodeName"),
  judge(workload, view) {
    const { replicas = 0, template } = workload;
    if (replicas < 2 || spreadingOf(template.spec) !== "advisory") return;
    if (!hasSeveralNodes(view) || servicesOf(view, workload).length === 0) return;
    const nodes = podsOf(view, workload).flatMap((pod) =>
      pod.isReady ? (pod.nodeName ?? []) : [],
    );
    if (nodes.length < 2 || new Set(nodes).size > 1) return;
    return { severity: "major", excerpt: `${nodes.length} ready pods, all on ${nodes[0]}` };
  },
});

export const placementChecks = {
  "rigid-scheduling": rigidScheduling,
  "no-spread": noSpread,
  "spread-not-achieved": spreadNotAchieved,
};
