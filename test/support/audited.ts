import assert from "node:assert/strict";
import { checks } from "../../services/audit/collector/checks.ts";
import { resources } from "../../services/audit/collector/objects.ts";
import { View } from "../../services/audit/collector/view.ts";
import { resourceOf } from "../../tools/bench/listing-server.ts";

// Kubernetes objects for the audit's checks: by default `api` in the namespace `shop`.

const clusterKinds = ["Namespace", "Node", "ClusterRole", "ClusterRoleBinding"];

export function object(kind, { name = "api", namespace = "shop", metadata, ...rest } = {}) {
  const place = clusterKinds.includes(kind) ? {} : { namespace };
  return { kind, metadata: { name, ...place, ...metadata }, ...rest };
}

/** `container`, `pod` and `spec` are laid over the first container, the pod's spec and its own. */
export function workload(kind, { container, pod, podMetadata, spec, replicas, ...rest } = {}) {
  const labels = { app: rest.name ?? "api" };
  const template = {
    metadata: { labels, ...podMetadata },
    spec: { containers: [{ name: "app", image: "app:1", ...container }], ...pod },
  };
  if (kind === "Pod") return object(kind, { ...rest, spec: template.spec });
  if (kind === "CronJob")
    return object(kind, { ...rest, spec: { jobTemplate: { spec: { template } }, ...spec } });
  const own = { replicas, selector: { matchLabels: labels }, template, ...spec };
  return object(kind, { ...rest, spec: own });
}

export const deployment = (options?) => workload("Deployment", options);

export const ownedBy = (kind, name = "api") => ({ ownerReferences: [{ kind, name, uid: "1" }] });

export function pod({ node = "a", ready = true, image = "app:1", digest, status, ...rest } = {}) {
  return object("Pod", {
    ...rest,
    metadata: {
      labels: { app: "api", "pod-template-hash": "5d" },
      ...ownedBy("ReplicaSet", "api-5d"),
      ...rest.metadata,
    },
    spec: { nodeName: node, containers: [{ name: "app", image }] },
    status: {
      conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
      containerStatuses: [{ name: "app", imageID: digest ? `app@sha256:${digest}` : "" }],
      ...status,
    },
  });
}

export function service(spec = {}, rest = {}) {
  return object("Service", {
    ...rest,
    spec: { selector: { app: "api" }, ports: [{ port: 80, targetPort: 80 }], ...spec },
  });
}

export function budget(spec = {}, rest = {}) {
  const selector = { matchLabels: { app: "api" } };
  return object("PodDisruptionBudget", { ...rest, spec: { selector, ...spec } });
}

/** A check's hits, when it is given only the lists that it says it needs. */
export function hitsOf(slug, objects) {
  const check = checks.get(slug);
  const lists = check.needs.map((resource) => [
    resource,
    objects
      .filter(({ kind }) => resource === resourceOf(kind))
      .map(({ kind: _, ...item }) =>
        resources[resource].item.parse(JSON.parse(JSON.stringify(item))),
      ),
  ]);
  return check.run(new View(Object.fromEntries(lists)));
}

/** A test for each row: what it is about, the objects, and `SEVERITY: EXCERPT` unless they pass. */
export function checkTable(slug, rows) {
  describe(slug, () => {
    for (const [about, objects, expected] of rows) {
      it(`${expected ? "flags" : "passes"} ${about}`, () => {
        const found = hitsOf(slug, [objects].flat()).map(
          (hit) => `${hit.severity}: ${hit.excerpt}`,
        );
        assert.deepEqual(found, expected ? [expected] : []);
      });
    }
  });
}
