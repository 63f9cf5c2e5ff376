import type { Item, KubeObject, Lists, Resource, Workload } from "./objects.ts";
import type { Selector } from "./pod-spec.ts";
import { inComplianceScope, isKeptRunning } from "./scope.ts";
import { LabelIndex } from "./selectors.ts";

type Named = { [Name in Resource]: Item<Name> extends KubeObject ? Name : never }[Resource];

/** A value that is worked out from a view once, when a check first wants it. */
export function derived<Value>(make: (view: View) => Value): (view: View) => Value {
  const made = new WeakMap<View, Value>();
  return (view) => made.getOrInsertComputed(view, make);
}

/** One cluster's objects, with the look-ups that keep every check linear. */
export class View {
  readonly #indexes = new Map<Resource, Map<string, KubeObject[]>>();

  constructor(private readonly lists: Lists) {}

  /** Throws for what was not listed, because an empty answer would pass for a clean cluster. */
  all<Name extends Resource>(resource: Name): Item<Name>[] {
    const items = this.lists[resource];
    if (!items) throw new Error(`${resource} were not listed`);
    return items as Item<Name>[];
  }

  inNamespace<Name extends Named>(resource: Name, namespace: string): Item<Name>[] {
    return (this.#indexOf(resource).get(namespace) ?? []) as Item<Name>[];
  }

  named<Name extends Named>(resource: Name, namespace: string, name: string) {
    return this.#indexOf(resource).get(`${namespace}/${name}`)?.[0] as Item<Name> | undefined;
  }

  #indexOf(resource: Named): Map<string, KubeObject[]> {
    return this.#indexes.getOrInsertComputed(resource, () => {
      const index = new Map<string, KubeObject[]>();
      for (const object of this.all(resource)) {
        const { namespace, name } = object.metadata;
        for (const key of [namespace, `${namespace}/${name}`])
          index.getOrInsert(key, []).push(object);
      }
      return index;
    });
  }
}

export const controllerResources = ["deployments", "statefulsets", "daemonsets"] as const;
export const podOwnerResources = [...controllerResources, "cronjobs", "pods"] as const;

const controllers = derived((view) => controllerResources.flatMap((name) => view.all(name)));

export const reliabilityWorkloads = derived((view) => controllers(view).filter(isKeptRunning));

export const complianceWorkloads = derived((view): Workload[] => {
  const barePods = view.all("pods").flatMap(({ workload }) => workload ?? []);
  return [...controllers(view), ...view.all("cronjobs"), ...barePods].filter(inComplianceScope);
});

const controllerIndex = derived((view) => {
  const index = new LabelIndex<Workload>();
  for (const one of controllers(view))
    index.add(one, one.metadata.namespace, one.template.metadata?.labels);
  return index;
});

const podIndex = derived((view) => {
  const index = new LabelIndex<Item<"pods">>();
  for (const pod of view.all("pods")) if (pod.isLive) index.add(pod, pod.namespace, pod.labels);
  return index;
});

const podsByOwner = derived((view) =>
  Map.groupBy(
    view.all("pods").filter(({ isLive }) => isLive),
    ({ owner, namespace }) => `${owner?.kind}/${namespace}/${owner?.name}`,
  ),
);

/** By owner, since workloads may share a selector. */
export function podsOf(view: View, { kind, metadata }: Workload): Item<"pods">[] {
  return podsByOwner(view).get(`${kind}/${metadata.namespace}/${metadata.name}`) ?? [];
}

type MaybeSelector = Selector | null | undefined;

export function workloadsSelected(view: View, by: KubeObject, selector: MaybeSelector): Workload[] {
  return selector ? controllerIndex(view).select(by.metadata.namespace, selector) : [];
}

export function podsSelected(view: View, by: KubeObject, selector: MaybeSelector) {
  return selector ? podIndex(view).select(by.metadata.namespace, selector) : [];
}

/** An empty selector means every pod to a budget, but none to a Service. */
export function selectorOf({ spec }: Item<"services">): Selector | undefined {
  const selects = spec.type !== "ExternalName" && Object.keys(spec.selector ?? {}).length > 0;
  return selects ? { matchLabels: spec.selector } : undefined;
}

/** The look-up from a workload to those of `resource` that are aimed at it. */
function aimedAt<Name extends Named>(
  resource: Name,
  targetsOf: (object: Item<Name>, view: View) => Workload[],
) {
  const index = derived((view) => {
    const byWorkload = new Map<Workload, Item<Name>[]>();
    for (const object of view.all(resource))
      for (const workload of targetsOf(object, view))
        byWorkload.getOrInsert(workload, []).push(object);
    return byWorkload;
  });
  return (view: View, workload: Workload) => index(view).get(workload) ?? [];
}

export const servicesOf = aimedAt("services", (service, view) =>
  workloadsSelected(view, service, selectorOf(service)),
);

export const budgetsOf = aimedAt("poddisruptionbudgets", (budget, view) =>
  workloadsSelected(view, budget, budget.spec.selector),
);

export const autoscalersOf = aimedAt("horizontalpodautoscalers", (autoscaler, view) => {
  const target = targetOf(view, autoscaler);
  return typeof target === "string" ? [] : [target];
});

/** `unknown` for a kind that is not listed, such as an Argo Rollout. */
export function targetOf(
  view: View,
  { metadata, spec }: Item<"horizontalpodautoscalers">,
): Workload | "missing" | "unknown" {
  const { apiVersion = "apps/v1", kind, name } = spec.scaleTargetRef;
  const resource = controllerResources.find((one) => one === `${kind.toLowerCase()}s`);
  if (!resource || !apiVersion.startsWith("apps/")) return "unknown";
  return view.named(resource, metadata.namespace, name) ?? "missing";
}
