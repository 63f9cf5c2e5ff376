import { stringify } from "yaml";
import type { Listed } from "./listing-server.ts";

// Every workload lacks a budget and mounts a token that it has no use for, so each needs both
// fixes. All but one of their labels are shared, and half of them are in one namespace.

/** About as much as a real server adds to each object. */
const managedFields = [{ manager: "kubectl", fieldsV1: { filler: "f:spec:{}".repeat(220) } }];

function deployment(index: number) {
  const name = `app-${index}`;
  const namespace = index % 2 ? "shared" : `team-${index % 100}`;
  const labels = { tier: "web", app: name };
  const container = {
    name: "app",
    image: `registry.example.com/${name}:1.0`,
    ports: [{ name: "http", containerPort: 8080 }],
    env: ["A", "B", "C", "D"].map((key) => ({ name: key, value: `${name}-${key}` })),
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    readinessProbe: { httpGet: { path: "/ready", port: "http" } },
  };
  const template = {
    metadata: { labels: { ...labels } },
    spec: { serviceAccountName: name, containers: [container] },
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace },
    spec: { replicas: 3, selector: { matchLabels: labels }, template },
  };
}

export function* objectsOf(workloads: number): Generator<Listed> {
  for (let index = 0; index < workloads; index++) {
    const { spec, ...declared } = deployment(index);
    const metadata = { ...declared.metadata, managedFields };
    const { labels } = spec.template.metadata;
    yield { kind: "Deployment", metadata, spec };
    yield { kind: "ServiceAccount", metadata };
    const ports = [{ name: "http", port: 80, targetPort: "http" }];
    yield { kind: "Service", metadata, spec: { selector: labels, ports } };
    yield {
      kind: "EndpointSlice",
      metadata: { ...metadata, labels: { "kubernetes.io/service-name": metadata.name } },
      ports,
      endpoints: [1, 2, 3].map(() => ({ conditions: { ready: true } })),
    };
    const ownerReferences = [{ kind: "ReplicaSet" }];
    for (const pod of [1, 2, 3]) {
      yield {
        kind: "Pod",
        metadata: { ...metadata, name: `${metadata.name}-${pod}`, labels, ownerReferences },
        spec: { ...spec.template.spec, nodeName: `node-${pod}` },
        status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
      };
    }
  }
}

export function declarationsOf(workloads: number): Record<string, string> {
  return Object.fromEntries(
    Array.from({ length: workloads }, (_, index) => {
      const declared = deployment(index);
      const { namespace, name } = declared.metadata;
      return [`clusters/prod/${namespace}/${name}.yaml`, stringify(declared)];
    }),
  );
}
