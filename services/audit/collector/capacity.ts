import { checksOver, faults, fields, neighbours, podFields, reliabilityCheck } from "./check.ts";
import type { Item, Workload } from "./objects.ts";
import { lastingContainers } from "./pod-spec.ts";
import { isKeptRunning } from "./scope.ts";
import {
  autoscalersOf,
  controllerResources,
  derived,
  servicesOf,
  targetOf,
  type View,
} from "./view.ts";

const isAutopilot = derived((view) =>
  view.all("nodes").some(({ metadata }) => metadata.name.startsWith("gk3-")),
);

function defaultsFor({ metadata }: Workload, view: View) {
  return view
    .inNamespace("limitranges", metadata.namespace)
    .flatMap(({ spec }) => spec.limits)
    .filter(({ type }) => type === "Container");
}

const noRequests = reliabilityCheck({
  title: "requests no CPU or no memory",
  impact: "The scheduler packs it onto full nodes, and it is among the first to be evicted.",
  action: "Request the CPU and memory that each container uses.",
  rationale: "Requests are what the scheduler and the autoscalers go by.",
  risk: "Pods stay pending where the nodes have no room for the requests.",
  needs: ["limitranges", "nodes"],
  proof: podFields("*.name", "*.resources"),
  judge(workload, view) {
    const { spec } = workload.template;
    const defaults = defaultsFor(workload, view).flatMap((one) => [
      one.defaultRequest,
      one.default,
    ]);
    const inherited = [...defaults, spec.resources?.requests, spec.resources?.limits];
    const lines = lastingContainers(spec).flatMap(({ name, resources }) => {
      // Kubernetes takes a limit for the request that is missing.
      const sources = [resources?.requests, resources?.limits, ...inherited];
      const missing = (["cpu", "memory"] as const).filter(
        (key) => !sources.some((one) => one?.[key]),
      );
      return missing.length > 0 ? `${name}: no ${missing.join(" or ")} request` : [];
    });
    return faults(isAutopilot(view) ? "minor" : "major", lines);
  },
});

const noMemoryLimit = reliabilityCheck({
  title: "has no memory limit",
  impact: "A leak in it takes the memory of every pod on its node.",
  action: "Give each container a memory limit above its peak.",
  rationale: "A leak then restarts one container.",
  risk: "A limit below the peak gets the container killed.",
  needs: ["limitranges"],
  proof: podFields("*.name", "*.resources"),
  judge(workload, view) {
    const { spec } = workload.template;
    if (spec.resources?.limits?.memory) return;
    if (defaultsFor(workload, view).some((one) => one.default?.memory)) return;
    const unlimited = lastingContainers(spec).filter((one) => !one.resources?.limits?.memory);
    return faults(
      "major",
      unlimited.map(({ name }) => `${name}: no memory limit`),
    );
  },
});

const autoscalerProof = neighbours("horizontalpodautoscalers", "spec.scaleTargetRef");

const noHpa = reliabilityCheck({
  title: "has a fixed number of replicas",
  impact: "It is short of pods at a peak and pays for idle ones otherwise.",
  action: "Add a HorizontalPodAutoscaler, and take replicas out of the manifest.",
  rationale: "A service of this size usually has a load that varies.",
  risk: "A poorly chosen metric makes it scale at the wrong times.",
  needs: ["horizontalpodautoscalers"],
  proof: autoscalerProof,
  judge(workload, view) {
    const { kind, replicas = 0 } = workload;
    if (kind !== "Deployment" || replicas < 3 || autoscalersOf(view, workload).length > 0) return;
    return { severity: "minor", excerpt: `${replicas} replicas, and no autoscaler targets it` };
  },
});

const singleReplica = reliabilityCheck({
  title: "serves traffic from one replica",
  impact: "Each restart, eviction or failed node is an outage.",
  action: "Run two replicas or more.",
  rationale: "The Service then has a pod left while another is replaced.",
  risk: "A program that assumes it is alone may corrupt its data.",
  needs: ["services", "horizontalpodautoscalers"],
  proof: (workload) => fields(workload, "spec.replicas", "spec.strategy.type"),
  judge(workload, view) {
    const { kind, replicas, strategy } = workload;
    if (kind !== "Deployment" || replicas !== 1 || strategy?.type === "Recreate") return;
    if (servicesOf(view, workload).length === 0 || autoscalersOf(view, workload).length > 0) return;
    return { severity: "minor", excerpt: "1 replica behind a Service" };
  },
});

const autoscalerCheck = checksOver(["horizontalpodautoscalers", ...controllerResources], (view) =>
  view.all("horizontalpodautoscalers").filter((autoscaler) => {
    const target = targetOf(view, autoscaler);
    return isKeptRunning(autoscaler) && (typeof target === "string" || isKeptRunning(target));
  }),
);

function rangeProof(autoscaler: Item<"horizontalpodautoscalers">): string[] {
  return fields(autoscaler, "spec.minReplicas", "spec.maxReplicas", "spec.scaleTargetRef");
}

const hpaCannotScale = autoscalerCheck({
  title: "cannot scale anything",
  impact: "The workload looks autoscaled, and gets no more pods under load.",
  action:
    "Raise maxReplicas above minReplicas, and aim it at a workload that exists; or delete it.",
  rationale: "An autoscaler that does nothing hides that there is none.",
  risk: "More replicas put more load on what the workload calls.",
  proof: rangeProof,
  judge(autoscaler, view) {
    const { minReplicas, maxReplicas, scaleTargetRef: target } = autoscaler.spec;
    if (minReplicas === maxReplicas)
      return { severity: "major", excerpt: `minReplicas and maxReplicas are both ${minReplicas}` };
    if (targetOf(view, autoscaler) !== "missing") return;
    return { severity: "minor", excerpt: `${target.kind}/${target.name} does not exist` };
  },
});

const hpaFloorsAtOne = autoscalerCheck({
  title: "lets a service shrink to one replica",
  impact: "In quiet hours one eviction is an outage.",
  action: "Set minReplicas to 2.",
  rationale: "The workload already runs with several replicas under load.",
  risk: "One more pod runs while it is idle.",
  needs: ["services"],
  proof: rangeProof,
  judge(autoscaler, view) {
    const [{ minReplicas, maxReplicas }, target] = [autoscaler.spec, targetOf(view, autoscaler)];
    if (minReplicas !== 1 || maxReplicas < 2 || typeof target === "string") return;
    if (servicesOf(view, target).length === 0) return;
    return { severity: "minor", excerpt: `minReplicas 1, maxReplicas ${maxReplicas}` };
  },
});

export const capacityChecks = {
  "no-requests": noRequests,
  "no-memory-limit": noMemoryLimit,
  "no-hpa": noHpa,
  "single-replica": singleReplica,
  "hpa-cannot-scale": hpaCannotScale,
  "hpa-floors-at-one": hpaFloorsAtOne,
};
