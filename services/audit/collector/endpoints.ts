import { checksOver, listed, type Verdict } from "./check.ts";
import type { Item } from "./objects.ts";
import { inReliabilityScope, isKeptRunning } from "./scope.ts";
import { controllerResources, derived, selectorOf, type View, workloadsSelected } from "./view.ts";

type Service = Item<"services">;

const serviceLabel = "kubernetes.io/service-name";

const populatedSlices = derived((view) =>
  Map.groupBy(
    view
      .all("endpointslices")
      .filter(({ endpoints }) => endpoints.some(({ conditions }) => !conditions?.terminating)),
    ({ metadata }) => `${metadata.namespace}/${metadata.labels?.[serviceLabel]}`,
  ),
);

function slicesOf({ metadata }: Service, view: View) {
  return populatedSlices(view).get(`${metadata.namespace}/${metadata.name}`) ?? [];
}

/** A Service is exempt along with the workloads behind it. */
const serviceCheck = checksOver(["services", "endpointslices", ...controllerResources], (view) =>
  view.all("services").filter((service) => {
    const selector = selectorOf(service);
    if (!selector || !inReliabilityScope(service)) return false;
    const workloads = workloadsSelected(view, service, selector);
    return workloads.length === 0 || workloads.some(isKeptRunning);
  }),
);

function proof({ metadata: { namespace, name } }: Service): string[] {
  const columns = "custom-columns=ports:.ports[*].name,endpoints:.endpoints[*].conditions";
  return ["endpointslices", "-n", namespace, "-l", `${serviceLabel}=${name}`, "-o", columns];
}

function broken({ spec }: Service, excerpt: string): Verdict {
  const severity = ["LoadBalancer", "NodePort"].includes(spec.type) ? "critical" : "major";
  return { severity, excerpt, triage: "changing a Service moves live traffic" };
}

const serviceSelectsNothing = serviceCheck({
  title: "has no pods behind it",
  impact: "Every request to it fails.",
  action: "Correct the selector, or delete the Service if it is no longer used.",
  rationale: "The selector must match the labels of running pods.",
  risk: "A wider selector may send traffic to the wrong pods.",
  proof,
  judge(service, view) {
    if (slicesOf(service, view).length > 0) return;
    const labels = Object.entries(service.spec.selector ?? {}).map((pair) => pair.join("="));
    return broken(service, `no endpoint for ${listed(labels)}`);
  },
});

const servicePortUnresolved = serviceCheck({
  title: "sends to a port name that its pods do not have",
  impact: "Every request to that port fails, while the pods look healthy.",
  action: "Make targetPort the name or the number of a container's port.",
  rationale: "A named port is looked up in each pod, and left out where it is not found.",
  risk: "The port starts to take traffic.",
  proof,
  judge(service, view) {
    const slices = slicesOf(service, view);
    // A slice names a port as the Service does, not as the container does.
    const resolved = new Set(slices.flatMap(({ ports }) => ports.map(({ name }) => name)));
    const lines = service.spec.ports
      .filter(({ name, targetPort }) => typeof targetPort === "string" && !resolved.has(name))
      .map(({ port, targetPort }) => `port ${port}: no pod has a port named ${targetPort}`);
    return slices.length > 0 && lines.length > 0 ? broken(service, listed(lines, "\n")) : undefined;
  },
});

export const endpointChecks = {
  "service-selects-nothing": serviceSelectsNothing,
  "service-port-unresolved": servicePortUnresolved,
};
