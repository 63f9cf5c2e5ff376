import { z } from "zod";

// These schemas name only what a check reads. Parsing drops the rest, such as environment
// variables and managed fields, so it is neither held in memory nor able to reach a ledger.

const none: readonly never[] = [];

/** Go writes an empty list as null, or leaves it out. */
export function listOf<Item extends z.ZodType>(item: Item) {
  return z
    .array(item)
    .nullish()
    .transform((items): readonly z.output<Item>[] => items ?? none);
}

export const Text = z.string().optional();
export const Flag = z.boolean().optional();
export const Texts = z.record(z.string(), z.string());
export const Amount = z.union([z.number(), z.string()]);
export type Amount = z.infer<typeof Amount>;

const Requirement = z.object({ key: z.string(), operator: z.string(), values: listOf(z.string()) });
export type Requirement = z.infer<typeof Requirement>;

export const Selector = z.object({
  matchLabels: Texts.optional(),
  matchExpressions: z.array(Requirement).optional(),
});
export type Selector = z.infer<typeof Selector>;

export const Quantities = z
  .object({ cpu: Amount.optional(), memory: Amount.optional() })
  .optional();
const Resources = z.object({ requests: Quantities, limits: Quantities }).optional();

const identity = {
  runAsNonRoot: Flag,
  runAsUser: z.number().optional(),
  seccompProfile: z.object({ type: z.string() }).optional(),
};

const Probe = z
  .object({
    exec: z.unknown().optional(),
    httpGet: z.unknown().optional(),
    tcpSocket: z.unknown().optional(),
    grpc: z.unknown().optional(),
    initialDelaySeconds: z.number().default(0),
    periodSeconds: z.number().default(10),
    failureThreshold: z.number().default(3),
  })
  .transform((probe) => ({
    handler: JSON.stringify([probe.exec, probe.httpGet, probe.tcpSocket, probe.grpc]),
    failsAfterSeconds: probe.initialDelaySeconds + probe.failureThreshold * probe.periodSeconds,
  }));

const Hook = z.object({
  sleep: z.object({ seconds: z.number() }).optional(),
  exec: z.object({ command: listOf(z.string()) }).optional(),
});
export type Hook = z.infer<typeof Hook>;

const Container = z.object({
  name: z.string(),
  image: z.string().default(""),
  restartPolicy: Text,
  ports: listOf(
    z.object({ name: Text, containerPort: z.number(), hostPort: z.number().optional() }),
  ),
  resources: Resources,
  volumeMounts: listOf(z.object({ name: z.string(), readOnly: Flag })),
  securityContext: z
    .object({
      ...identity,
      privileged: Flag,
      capabilities: z.object({ add: listOf(z.string()) }).optional(),
    })
    .optional(),
  readinessProbe: Probe.optional(),
  livenessProbe: Probe.optional(),
  lifecycle: z.object({ preStop: Hook.optional() }).optional(),
});
export type Container = z.infer<typeof Container>;

const NodeTerm = z.object({
  matchExpressions: listOf(Requirement),
  matchFields: listOf(Requirement),
});

const Affinity = z.object({
  nodeAffinity: z
    .object({
      requiredDuringSchedulingIgnoredDuringExecution: z
        .object({ nodeSelectorTerms: listOf(NodeTerm) })
        .optional(),
    })
    .optional(),
  podAntiAffinity: z
    .object({
      requiredDuringSchedulingIgnoredDuringExecution: listOf(z.object({})),
      preferredDuringSchedulingIgnoredDuringExecution: listOf(z.object({})),
    })
    .optional(),
});

export const PodSpec = z.object({
  containers: listOf(Container),
  initContainers: listOf(Container),
  volumes: listOf(
    z.object({
      name: z.string(),
      hostPath: z.object({ path: z.string() }).optional(),
      persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
    }),
  ),
  resources: Resources,
  hostPID: Flag,
  hostIPC: Flag,
  hostNetwork: Flag,
  serviceAccountName: Text,
  automountServiceAccountToken: Flag,
  securityContext: z.object(identity).optional(),
  terminationGracePeriodSeconds: z.number().default(30),
  nodeName: Text,
  nodeSelector: Texts.optional(),
  affinity: Affinity.optional(),
  topologySpreadConstraints: listOf(z.object({ whenUnsatisfiable: z.string() })),
});
export type PodSpec = z.infer<typeof PodSpec>;

export function allContainers(pod: PodSpec): Container[] {
  return [...pod.initContainers, ...pod.containers];
}

/** Those that last as long as the pod: its containers and its native sidecars. */
export function lastingContainers(pod: PodSpec): Container[] {
  const sidecars = pod.initContainers.filter(({ restartPolicy }) => restartPolicy === "Always");
  return [...sidecars, ...pod.containers];
}

/** A count, or a percentage of `total`, rounded as the controller that reads it does. */
export function countOf(amount: Amount, total: number, round: (share: number) => number): number {
  return typeof amount === "number" ? amount : round((Number.parseInt(amount, 10) * total) / 100);
}
