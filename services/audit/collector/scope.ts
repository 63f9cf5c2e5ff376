import { componentKey, exemptKey, type KubeObject, type Workload } from "./objects.ts";

const systemNamespaces = new Set([
  "kube-system",
  "kube-public",
  "kube-node-lease",
  "gmp-system",
  "gmp-public",
  "cnrm-system",
  "configconnector-operator-system",
  "krmapihosting-system",
  "istio-system",
  "asm-system",
  "anthos-identity-service",
  "gatekeeper-system",
  "composer-system",
]);

export function isSystemNamespace(name: string): boolean {
  return systemNamespaces.has(name) || /^(gke|config-management)-/.test(name);
}

export function isAddOn({ metadata }: KubeObject): boolean {
  return metadata.labels?.["addonmanager.kubernetes.io/mode"] !== undefined;
}

function isUsers(object: KubeObject): boolean {
  return !isSystemNamespace(object.metadata.namespace) && !isAddOn(object);
}

export function inComplianceScope(object: KubeObject): boolean {
  return isUsers(object) && object.metadata.annotations?.[componentKey] === undefined;
}

export function inReliabilityScope(object: KubeObject): boolean {
  const { labels, annotations } = object.metadata;
  return isUsers(object) && ![labels?.[exemptKey], annotations?.[exemptKey]].includes("exempt");
}

/** What an operator owns is changed through it, and what is scaled to zero is meant to be down. */
export function isKeptRunning(workload: KubeObject & Pick<Workload, "replicas">): boolean {
  const isOwned = workload.metadata.ownerReferences.length > 0;
  return inReliabilityScope(workload) && !isOwned && workload.replicas !== 0;
}
