import { checksOver, fields, namesOf, neighbours, reliabilityCheck } from "./check.ts";
import type { Item, Workload } from "./objects.ts";
import { countOf } from "./pod-spec.ts";
import { inReliabilityScope, isKeptRunning } from "./scope.ts";
import {
  budgetsOf,
  controllerResources,
  podsSelected,
  servicesOf,
  type View,
  workloadsSelected,
} from "./view.ts";

const budgetsProof = neighbours("poddisruptionbudgets", "spec.selector");

/** A name that no budget has, and that no other workload's new budget will have. */
function budgetName({ kind, metadata: { namespace, name } }: Workload, view: View) {
  const hasTwin = kind !== "Deployment" && view.named("deployments", namespace, name);
  const names = [`${name}-pdb`, `${name}-${kind.toLowerCase()}-pdb`].slice(hasTwin ? 1 : 0);
  return names.find(
    (one) => one.length <= 240 && !view.named("poddisruptionbudgets", namespace, one),
  );
}

const noPdb = reliabilityCheck({
  title: "has no PodDisruptionBudget",
  impact: "A node drain or an upgrade may evict all of its replicas at once.",
  action: "Add a PodDisruptionBudget with maxUnavailable: 1 and the workload's selector.",
  rationale:
    "Evictions then go one at a time, and the budget can never block a drain of healthy pods.",
  risk: "A drain waits while one of its pods is not ready.",
  needs: ["poddisruptionbudgets"],
  proof: budgetsProof,
  judge(workload, view) {
    const { replicas = 0, selector } = workload;
    if (replicas < 2 || !selector || budgetsOf(view, workload).length > 0) return;
    // Without the count, which an autoscaler changes from one run to the next.
    const found = {
      severity: "major",
      excerpt: "several replicas, and no budget selects them",
    } as const;
    // A pod under two budgets cannot be evicted at all.
    if (workloadsSelected(view, workload, selector).length > 1)
      return { ...found, triage: "its selector also selects another workload's pods" };
    const name = budgetName(workload, view);
    if (!name) return { ...found, triage: "the budget's usual names cannot be used" };
    return { ...found, fix: { name, selector, podLabels: workload.template.metadata?.labels } };
  },
});

/** Replicas where they are known, so that a rollout's extra pods do not change the answer. */
function podsUnder(
  budget: Item<"poddisruptionbudgets">,
  workloads: Workload[],
  view: View,
): number {
  const replicas = workloads.reduce((sum, one) => sum + (one.replicas ?? 0), 0);
  const counted = replicas > 0 ? ["Deployment", "StatefulSet"] : [];
  const pods = podsSelected(view, budget, budget.spec.selector);
  return replicas + pods.filter(({ owner }) => !counted.includes(owner?.kind ?? "")).length;
}

const blockingPdb = checksOver(["poddisruptionbudgets"], (view) =>
  view.all("poddisruptionbudgets").filter(inReliabilityScope),
)({
  title: "allows no eviction",
  impact: "Node drains hang, so upgrades and scale-downs stall or end by force.",
  action: "Use maxUnavailable: 1, or run more replicas than minAvailable.",
  rationale: "A budget has to leave room for one pod to move.",
  risk: "One pod at a time may then be evicted.",
  needs: [...controllerResources, "pods"],
  proof: (budget) =>
    fields(budget, "spec.minAvailable", "spec.maxUnavailable", "status.expectedPods"),
  judge(budget, view) {
    const { selector, minAvailable, maxUnavailable } = budget.spec;
    const workloads = workloadsSelected(view, budget, selector);
    if (workloads.length > 0 && !workloads.some(isKeptRunning)) return;
    const pods = podsUnder(budget, workloads, view);
    if (pods === 0) return;
    if (maxUnavailable !== undefined && countOf(maxUnavailable, pods, Math.ceil) === 0)
      return { severity: "critical", excerpt: `maxUnavailable ${maxUnavailable}` };
    if (minAvailable === undefined || countOf(minAvailable, pods, Math.ceil) < pods) return;
    return { severity: "critical", excerpt: `minAvailable ${minAvailable} of ${pods}` };
  },
});

const pdbOverlapping = reliabilityCheck({
  title: "is under several PodDisruptionBudgets",
  impact: "The API server refuses to evict a pod that has two budgets, so drains hang.",
  action: "Delete all but one, or narrow their selectors.",
  rationale: "Eviction works only with one budget for each pod.",
  risk: "The budget that stays may be looser than one that goes.",
  needs: ["poddisruptionbudgets"],
  proof: budgetsProof,
  judge(workload, view) {
    const budgets = budgetsOf(view, workload);
    if (budgets.length < 2) return;
    return { severity: "critical", excerpt: `selected by ${namesOf(budgets)}` };
  },
});

const strategyProof = (workload: Workload) => fields(workload, "spec.replicas", "spec.strategy");

const strategyCausesDowntime = reliabilityCheck({
  title: "stops every replica in a rollout",
  impact: "Each release is an outage, although there are replicas to avoid one.",
  action: "Use a RollingUpdate with maxUnavailable below the number of replicas.",
  rationale: "Old pods then serve until new ones are ready.",
  risk: "Two versions run side by side during a rollout.",
  needs: ["services"],
  proof: strategyProof,
  judge(workload, view) {
    const { kind, replicas = 0, strategy } = workload;
    if (kind !== "Deployment" || replicas < 2) return;
    const { maxUnavailable = "25%" } = strategy?.rollingUpdate ?? {};
    const recreates = strategy?.type === "Recreate";
    if (!recreates && countOf(maxUnavailable, replicas, Math.floor) < replicas) return;
    return {
      severity: servicesOf(view, workload).length > 0 ? "major" : "minor",
      excerpt: recreates ? "strategy Recreate" : `maxUnavailable ${maxUnavailable} of ${replicas}`,
    };
  },
});

const rwoClaimContended = reliabilityCheck({
  title: "needs two pods on a volume that one node can mount",
  impact: "A second pod on another node never starts, so rollouts or replicas hang.",
  action: "Run one replica with the Recreate strategy, or use a StatefulSet.",
  rationale: "Each pod then has the volume to itself.",
  risk: "Recreate has a short outage in each rollout.",
  needs: ["persistentvolumeclaims"],
  proof: neighbours("persistentvolumeclaims", "spec.accessModes"),
  judge({ kind, metadata, replicas = 0, strategy, template }, view) {
    if (kind !== "Deployment" || strategy?.type === "Recreate") return;
    const { maxSurge = "25%" } = strategy?.rollingUpdate ?? {};
    if (replicas + countOf(maxSurge, replicas, Math.ceil) < 2) return;
    const claims = template.spec.volumes
      .flatMap(({ persistentVolumeClaim: claim }) => claim?.claimName ?? [])
      .flatMap((name) => view.named("persistentvolumeclaims", metadata.namespace, name) ?? [])
      .filter(({ spec }) => spec.accessModes.every((mode) => mode.startsWith("ReadWriteOnce")));
    if (claims.length === 0) return;
    const second = replicas > 1 ? "several replicas" : `maxSurge ${maxSurge}`;
    return {
      severity: "major",
      excerpt: `${second}, and the single-node claim ${namesOf(claims)}`,
    };
  },
});

export const disruptionChecks = {
  "no-pdb": noPdb,
  "blocking-pdb": blockingPdb,
  "pdb-overlapping": pdbOverlapping,
  "strategy-causes-downtime": strategyCausesDowntime,
  "rwo-claim-contended": rwoClaimContended,
};
