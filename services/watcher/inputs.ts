import { hash } from "node:crypto";
import {
  type Alert,
  type AlertmanagerWebhook,
  alertReceived,
  type ClusterEvent,
  clusterEventSeen,
} from "../../schemas/cluster.ts";
import type { Input } from "../../streams/index.ts";
import type { KubernetesObject } from "../runtime/kubernetes-watch.ts";
import { redactJson, redactText } from "../runtime/redaction.ts";
import { workloadOf } from "../runtime/workloads.ts";

const maxNameLength = 253;
const maxMessageLength = 64 * 1024;

type Maybe<T> = { [Key in keyof T]?: T[Key] | null };

/** A core/v1 Event. Who reported it decides which of these are there. */
export type RawEvent = KubernetesObject & { metadata: { creationTimestamp?: string } } & Maybe<{
    involvedObject: Maybe<Record<"kind" | "name" | "namespace" | "uid" | "fieldPath", string>>;
    reason: string;
    message: string;
    type: string;
    count: number;
    firstTimestamp: string;
    lastTimestamp: string;
    eventTime: string;
    series: Maybe<{ count: number; lastObservedTime: string }>;
    source: Maybe<{ component: string; host: string }>;
    reportingComponent: string;
    reportingInstance: string;
  }>;

/** Anyone who may create an Event or an alert chooses these, and they end up in indexes. */
function name(text: string | null | undefined): string | undefined {
  return text ? redactText(text).slice(0, maxNameLength) : undefined;
}

function instant(...candidates: (string | null | undefined)[]): string | undefined {
  // Go writes a time that was never set as the year 1.
  for (const text of candidates) {
    const ms = text ? Date.parse(text) : 0;
    if (ms > 0 && ms < 2.5e14) return new Date(ms).toISOString();
  }
  return undefined;
}

export function eventId(cluster: string, { metadata }: KubernetesObject): string {
  return `${cluster}/${metadata.uid}/${metadata.resourceVersion}`;
}

export function eventInput(cluster: string, raw: RawEvent): Input {
  const about = raw.involvedObject ?? {};
  const kind = name(about.kind) ?? "";
  const objectName = name(about.name) ?? "";
  const component = name(raw.source?.component || raw.reportingComponent);
  const namespace = kind === "Node" ? undefined : name(about.namespace);
  const reporter =
    raw.source?.host || (component === "kubelet" ? raw.reportingInstance : undefined);
  const { series, lastTimestamp, eventTime, metadata } = raw;
  const data: ClusterEvent = {
    uid: metadata.uid,
    reason: name(raw.reason) ?? "",
    type: name(raw.type) ?? "",
    message: redactText(raw.message ?? "").slice(0, maxMessageLength),
    count: series?.count ?? raw.count ?? 1,
    first_seen: instant(raw.firstTimestamp, eventTime),
    last_seen:
      instant(series?.lastObservedTime, lastTimestamp, eventTime, metadata.creationTimestamp) ??
      new Date().toISOString(),
    object: {
      kind,
      name: objectName,
      // The kubelet gives a node's name as its uid, and the node controller the real one.
      uid: (kind !== "Node" && name(about.uid)) || `${kind}/${namespace ?? ""}/${objectName}`,
      field_path: name(about.fieldPath),
    },
    node: kind === "Node" ? objectName : name(reporter),
    component,
  };
  const workload = workloadOf(kind, objectName);
  const actor = `k8s:${component ?? "unknown"}`;
  return {
    id: eventId(cluster, raw),
    source: "kubernetes",
    type: clusterEventSeen,
    actor,
    cluster,
    namespace,
    workload,
    data,
  };
}

/** `pod` comes last: on an alert from kube-state-metrics it may be the exporter's own. */
function workloadIn(labels: Record<string, string>): string | undefined {
  const named =
    labels.workload ||
    labels.deployment ||
    labels.statefulset ||
    labels.daemonset ||
    labels.cronjob;
  if (named) return name(named);
  if (labels.job_name) return workloadOf("Job", name(labels.job_name) ?? "");
  const pod = name(labels.exported_pod || labels.pod);
  if (pod && !pod.includes("kube-state-metrics") && !pod.includes("node-exporter"))
    return workloadOf("Pod", pod);
  return labels.node ? undefined : name(labels.service || labels.app);
}

export function alertInput(
  cluster: string,
  raw: AlertmanagerWebhook["alerts"][number],
  actor: string,
): Input {
  const labels = redactJson(raw.labels ?? {}) as Record<string, string>;
  const data: Alert = {
    name: name(labels.alertname) ?? "unnamed",
    status: raw.status,
    fingerprint:
      raw.fingerprint || hash("sha256", JSON.stringify(Object.entries(labels).sort())).slice(0, 16),
    starts_at: instant(raw.startsAt) ?? new Date(0).toISOString(),
    ends_at: raw.status === "resolved" ? instant(raw.endsAt) : undefined,
    labels,
    annotations: redactJson(raw.annotations ?? {}) as Record<string, string>,
    url: raw.generatorURL ? redactText(raw.generatorURL) : undefined,
  };
  const id = `${cluster}/${data.fingerprint}/${data.starts_at}/${data.status}`;
  const namespace = name(labels.exported_namespace || labels.namespace);
  return {
    id,
    source: "alertmanager",
    type: alertReceived,
    actor,
    cluster,
    namespace,
    workload: workloadIn(labels),
    data,
  };
}
