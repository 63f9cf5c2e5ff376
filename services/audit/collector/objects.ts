import { z } from "zod";
import { Amount, Flag, listOf, PodSpec, Quantities, Selector, Text, Texts } from "./pod-spec.ts";

export const exemptKey = "kubeagents.x-k8s.io/reliability-audit";
export const componentKey = "components.gke.io/component-name";
export const vaultKey = "vault.hashicorp.com/agent-inject";
export const sourceRangesKey = "service.beta.kubernetes.io/load-balancer-source-ranges";

/** By annotation: the values with which a cloud keeps a load balancer off the internet. */
export const internalMarks = {
  "networking.gke.io/load-balancer-type": /^internal$/i,
  "cloud.google.com/load-balancer-type": /^internal$/i,
  "service.beta.kubernetes.io/aws-load-balancer-internal": /^(true|0\.0\.0\.0\/0)$/,
  "service.beta.kubernetes.io/aws-load-balancer-scheme": /^internal$/,
  "service.beta.kubernetes.io/azure-load-balancer-internal": /^true$/,
};

function annotations(...keys: string[]) {
  return z.object(Object.fromEntries(keys.map((key) => [key, Text]))).optional();
}

const Metadata = z.object({
  name: z.string(),
  namespace: z.string().default(""),
  uid: Text,
  creationTimestamp: Text,
  deletionTimestamp: Text,
  labels: Texts.optional(),
  annotations: annotations(exemptKey, componentKey, sourceRangesKey, ...Object.keys(internalMarks)),
  ownerReferences: listOf(z.object({ kind: z.string(), name: Text, uid: Text })),
});
type Metadata = z.infer<typeof Metadata>;

export interface KubeObject {
  kind: string;
  metadata: Metadata;
}

/** The items of a list do not say their kind. */
function objectOf<Shape extends z.ZodRawShape>(kind: string, shape: Shape) {
  return z.object({ kind: z.string().default(kind), metadata: Metadata, ...shape });
}

const Template = z.object({
  metadata: z.object({ labels: Texts.optional(), annotations: annotations(vaultKey) }).optional(),
  spec: PodSpec,
});

const Strategy = z.object({
  type: Text,
  rollingUpdate: z
    .object({ maxUnavailable: Amount.optional(), maxSurge: Amount.optional() })
    .optional(),
});

/** Whatever runs pods, in one shape. */
export interface Workload extends KubeObject {
  template: z.infer<typeof Template>;
  /** Absent for what is not counted in replicas. */
  replicas?: number;
  selector?: Selector;
  strategy?: z.infer<typeof Strategy>;
  hasOwnVolumes?: boolean;
}

function controller(kind: string) {
  const spec = z.object({
    template: Template,
    replicas: z.number().default(1),
    selector: Selector,
    strategy: Strategy.optional(),
    volumeClaimTemplates: listOf(z.object({})),
  });
  return objectOf(kind, { spec }).transform(
    ({ metadata, spec }): Workload => ({
      kind,
      metadata,
      template: spec.template,
      replicas: kind === "DaemonSet" ? undefined : spec.replicas,
      selector: spec.selector,
      strategy: spec.strategy,
      hasOwnVolumes: spec.volumeClaimTemplates.length > 0,
    }),
  );
}

const CronJob = objectOf("CronJob", {
  spec: z.object({
    suspend: Flag,
    concurrencyPolicy: z.string().default("Allow"),
    jobTemplate: z.object({ spec: z.object({ template: Template }) }),
  }),
  status: z.object({ lastScheduleTime: Text, lastSuccessfulTime: Text }).optional(),
}).transform((cronJob) => ({ ...cronJob, template: cronJob.spec.jobTemplate.spec.template }));

const conditions = listOf(
  z.object({ type: z.string(), status: z.string(), lastTransitionTime: z.string().nullish() }),
);

const imageIds = listOf(z.object({ name: z.string(), imageID: Text }));
const images = listOf(z.object({ name: z.string(), image: Text }));

/** A Deployment's ReplicaSets are named after it, with the hash that their pods carry. */
function ownerOf({ ownerReferences: [owner], labels }: Metadata) {
  const { kind = "", name = "" } = owner ?? {};
  const suffix = `-${labels?.["pod-template-hash"]}`;
  if (kind !== "ReplicaSet" || !name.endsWith(suffix)) return owner && { kind, name };
  return { kind: "Deployment", name: name.slice(0, -suffix.length) };
}

const LivePod = objectOf("Pod", {
  spec: z.object({ nodeName: Text, containers: images, initContainers: images }),
  status: z
    .object({
      phase: Text,
      conditions,
      containerStatuses: imageIds,
      initContainerStatuses: imageIds,
    })
    .prefault({}),
}).transform(({ metadata, spec, status }) => {
  const statuses = [...status.initContainerStatuses, ...status.containerStatuses];
  return {
    namespace: metadata.namespace,
    labels: metadata.labels,
    owner: ownerOf(metadata),
    nodeName: spec.nodeName,
    isLive: !metadata.deletionTimestamp && !["Succeeded", "Failed"].includes(status.phase ?? ""),
    isReady: status.conditions.some(({ type, status }) => type === "Ready" && status === "True"),
    images: [...spec.initContainers, ...spec.containers].map(({ name, image }) => ({
      image,
      digest: statuses.find((one) => one.name === name)?.imageID?.split("@")[1],
    })),
  };
});

const BarePod = objectOf("Pod", {});

/** Pods outnumber everything else, so only one without an owner keeps its spec. */
const Pod = z.unknown().transform((raw) => {
  const pod = LivePod.parse(raw);
  const workload: Workload | undefined = pod.owner
    ? undefined
    : { ...BarePod.parse(raw), template: Template.parse(raw) };
  return { ...pod, workload };
});

const words = listOf(z.string());
const role = { rules: listOf(z.object({ verbs: words, apiGroups: words, resources: words })) };
const binding = {
  roleRef: z.object({ kind: z.string(), name: z.string() }),
  subjects: listOf(z.object({ kind: z.string(), name: z.string(), namespace: Text })),
};
const peers = listOf(z.object({}));
const networkRules = listOf(z.object({ from: peers, to: peers, ports: peers }));

const Service = objectOf("Service", {
  spec: z.object({
    type: z.string().default("ClusterIP"),
    selector: Texts.optional(),
    loadBalancerSourceRanges: words,
    ports: listOf(
      z.object({
        name: z.string().default(""),
        port: z.number(),
        protocol: z.string().default("TCP"),
        targetPort: Amount.optional(),
      }),
    ),
  }),
  status: z
    .object({ loadBalancer: z.object({ ingress: listOf(z.object({ ip: Text })) }).optional() })
    .optional(),
});

const rbac = "/apis/rbac.authorization.k8s.io/v1";

/** Everything that is listed, by its name in the API. None of it is a Secret or a ConfigMap. */
export const resources = {
  namespaces: { api: "/api/v1", item: objectOf("Namespace", {}) },
  nodes: {
    api: "/api/v1",
    item: objectOf("Node", { spec: z.object({ unschedulable: Flag }).optional() }),
  },
  pods: { api: "/api/v1", item: Pod },
  services: { api: "/api/v1", item: Service },
  serviceaccounts: {
    api: "/api/v1",
    item: objectOf("ServiceAccount", { automountServiceAccountToken: Flag }),
  },
  limitranges: {
    api: "/api/v1",
    item: objectOf("LimitRange", {
      spec: z.object({
        limits: listOf(z.object({ type: Text, default: Quantities, defaultRequest: Quantities })),
      }),
    }),
  },
  persistentvolumeclaims: {
    api: "/api/v1",
    item: objectOf("PersistentVolumeClaim", { spec: z.object({ accessModes: words }) }),
  },
  deployments: { api: "/apis/apps/v1", item: controller("Deployment") },
  statefulsets: { api: "/apis/apps/v1", item: controller("StatefulSet") },
  daemonsets: { api: "/apis/apps/v1", item: controller("DaemonSet") },
  cronjobs: { api: "/apis/batch/v1", item: CronJob },
  jobs: {
    api: "/apis/batch/v1",
    item: objectOf("Job", { status: z.object({ startTime: Text, conditions }).prefault({}) }),
  },
  poddisruptionbudgets: {
    api: "/apis/policy/v1",
    item: objectOf("PodDisruptionBudget", {
      spec: z.object({
        selector: Selector.nullish(),
        minAvailable: Amount.optional(),
        maxUnavailable: Amount.optional(),
      }),
    }),
  },
  horizontalpodautoscalers: {
    api: "/apis/autoscaling/v2",
    item: objectOf("HorizontalPodAutoscaler", {
      spec: z.object({
        scaleTargetRef: z.object({ apiVersion: Text, kind: z.string(), name: z.string() }),
        minReplicas: z.number().default(1),
        maxReplicas: z.number(),
      }),
    }),
  },
  endpointslices: {
    api: "/apis/discovery.k8s.io/v1",
    item: objectOf("EndpointSlice", {
      ports: listOf(z.object({ name: z.string().default("") })),
      endpoints: listOf(z.object({ conditions: z.object({ terminating: Flag }).optional() })),
    }),
  },
  networkpolicies: {
    api: "/apis/networking.k8s.io/v1",
    item: objectOf("NetworkPolicy", {
      spec: z.object({ policyTypes: words, ingress: networkRules, egress: networkRules }),
    }),
  },
  roles: { api: rbac, item: objectOf("Role", role) },
  clusterroles: { api: rbac, item: objectOf("ClusterRole", role) },
  rolebindings: { api: rbac, item: objectOf("RoleBinding", binding) },
  clusterrolebindings: { api: rbac, item: objectOf("ClusterRoleBinding", binding) },
};

export type Resource = keyof typeof resources;
export type Item<Name extends Resource> = z.output<(typeof resources)[Name]["item"]>;

/** What was listed in one cluster. */
export type Lists = { [Name in Resource]?: Item<Name>[] };
