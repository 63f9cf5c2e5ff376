import type { Alert, ClusterEvent } from "../../schemas/cluster.ts";
import type { Envelope } from "../../schemas/envelope.ts";
import { later } from "../../schemas/time.ts";
import type { Severity, Suspect, TriageConfig } from "../../schemas/triage.ts";

const maxMessageLength = 300;

export const imagePull = "ImagePullBackOff";
export const scheduling = "FailedScheduling";
export const crashLoop = "CrashLoopBackOff";
export const nodeNotReady = "NodeNotReady";

/** What happens to a pod because of its node. */
const nodeFamilies = [nodeNotReady, "NetworkNotReady", "Evicted", "FailedToDrainNode"];

/** By reason: the family that such an Event shows the end of. */
export const recoveries = new Map([
  ["Scheduled", scheduling],
  ["NodeReady", nodeNotReady],
  ["Pulled", imagePull],
]);

const ranks: Severity[] = ["info", "warning", "critical"];

export function isGraver(severity: Severity, than: Severity): boolean {
  return ranks.indexOf(severity) > ranks.indexOf(than);
}

export function familyOf({ families }: TriageConfig, { reason, message }: ClusterEvent): string {
  const fits = ({ reasons, mentions }: TriageConfig["families"][number]) =>
    reasons.includes(reason) &&
    (mentions.length === 0 ||
      mentions.some((words) => message.toLowerCase().includes(words.toLowerCase())));
  return families.find(fits)?.family ?? reason;
}

export function suspectKey(cluster: string, uid: string, family: string): string {
  return `${cluster}/${uid}/${family}`;
}

function severityOf(config: TriageConfig, { type }: ClusterEvent, family: string): Severity {
  // The node controller reports a node's death as Normal.
  if (type !== "Warning" && type !== "" && family !== nodeNotReady) return "info";
  const critical = config.critical.some((word) =>
    family.toLowerCase().includes(word.toLowerCase()),
  );
  return critical ? "critical" : "warning";
}

const transientPull =
  /\b(429|50[0234])\b|too ?many ?requests|rate limit|QPS exceeded|time(d )?out|deadline exceeded|service unavailable|bad gateway|connection (refused|reset)/i;
const missingImage =
  /not ?found|manifest unknown|name unknown|does not exist|no match for platform|invalid reference/i;

/** Only the first Event of a failed pull says why, so what it says is kept for the pod. */
function pullOf(message: string): Pick<Suspect, "registry" | "pull"> {
  const [, image, rest = ""] = /image "([^"\s]{1,500})"(.*)/is.exec(message.slice(0, 4000)) ?? [];
  const [first = "", second] = image?.split("/") ?? [];
  const registry =
    image && (second && /[.:]|^localhost$/.test(first) ? first.slice(0, 253) : "docker.io");
  // The image's own name and tag may hold any of these words and numbers.
  const cause = (image ? rest : message.slice(0, 4000)).replace(/"[^"]*"|\S*\/\S*\/\S*/g, "");
  if (transientPull.test(cause)) return { registry, pull: "transient" };
  if (missingImage.test(cause)) return { registry, pull: "image" };
  return { registry, pull: image && cause.trim() ? "registry" : undefined };
}

type Where = Pick<Envelope, "namespace" | "workload" | "time"> & { cluster: string };

/** With every property, so that all suspects have one shape, which makes them quick to copy. */
export function blankSuspect(): Suspect {
  return {
    cluster: "",
    namespace: undefined,
    workload: undefined,
    node: undefined,
    kind: "",
    name: "",
    uid: "",
    family: "",
    severity: "info",
    message: "",
    count: 0,
    firstSeen: undefined,
    lastSeen: "",
    sightedAt: "",
    registry: undefined,
    pull: undefined,
    incident: "",
    gate: "",
    failing: false,
  };
}

/** What has been decided about a suspect carries over to its next sighting. */
function sighted(where: Where, before: Suspect | undefined, details: Partial<Suspect>): Suspect {
  const { cluster, namespace, workload, time: sightedAt } = where;
  const { incident = "", gate = "" } = before ?? {};
  const common = { cluster, namespace, workload, sightedAt, incident, gate, failing: true };
  return Object.assign(blankSuspect(), common, details);
}

export function eventSuspect(
  config: TriageConfig,
  where: Where,
  event: ClusterEvent,
  family: string,
  before: Suspect | undefined,
): Suspect {
  const ongoing = before?.failing ? before : undefined;
  const severity = severityOf(config, event, family);
  const { registry, pull } = family === imagePull ? pullOf(event.message) : {};
  const explains = family !== imagePull || pull !== undefined || ongoing === undefined;
  const firsts = [event.first_seen, ongoing?.firstSeen].filter((time) => time !== undefined);
  return sighted(where, before, {
    kind: event.object.kind,
    name: event.object.name,
    uid: event.object.uid,
    node: event.node ?? before?.node,
    family,
    severity: ongoing && isGraver(ongoing.severity, severity) ? ongoing.severity : severity,
    message: explains ? event.message.slice(0, maxMessageLength) : ongoing.message,
    count: event.count === 0 ? 0 : Math.max(event.count, ongoing?.count ?? 0),
    firstSeen: firsts.sort()[0],
    lastSeen: later(event.last_seen, ongoing?.lastSeen),
    registry: registry ?? ongoing?.registry,
    pull: pull ?? ongoing?.pull,
  });
}

export function alertSuspect(where: Where, alert: Alert, before: Suspect | undefined): Suspect {
  const { labels, annotations } = alert;
  const level = labels.severity?.toLowerCase() ?? "";
  const minor = ["info", "none"].includes(level) ? "info" : "warning";
  return sighted(where, before, {
    kind: "Alert",
    name: alert.name,
    uid: alert.fingerprint,
    node: labels.node?.slice(0, 253),
    family: alert.name,
    severity: ["critical", "page", "emergency"].includes(level) ? "critical" : minor,
    message: (annotations.summary || annotations.description || "firing").slice(
      0,
      maxMessageLength,
    ),
    count: 0,
    lastSeen: where.time,
  });
}

export interface Cause {
  key: string;
  /** For people. */
  label: string;
}

export function nodeCause({ cluster }: Suspect, node: string): Cause {
  return { key: `${cluster}/node/${node}`, label: `node ${node}` };
}

/** What may be behind a suspect, the most widely shared first. */
export function causesOf(suspect: Suspect): [Cause, ...Cause[]] {
  const { cluster, namespace = "", workload, node, family, registry, pull, kind } = suspect;
  const subject = workload ?? suspect.name;
  const own = {
    key: `${cluster}/${workload ? "workload" : kind}/${namespace}/${subject}`,
    label: subject,
  };
  if (node && !workload) return [nodeCause(suspect, node)];
  if (node && nodeFamilies.includes(family)) return [nodeCause(suspect, node), own];
  // One registry serves many clusters. A missing image is the workload's own fault.
  if (registry && pull !== "image")
    return [{ key: `registry/${registry}`, label: `registry ${registry}` }, own];
  return [own];
}

export function topicOf({ cluster, namespace = "", workload, name, family }: Suspect): string {
  return `${cluster}/${namespace}/${workload ?? name} ${family}`;
}

export function symptomOf({
  cluster,
  namespace,
  workload,
  kind,
  name,
  family,
  message,
}: Suspect): string {
  const object = kind === "Alert" ? workload : `${kind} ${name}`;
  const place = [cluster, namespace].filter(Boolean).join("/");
  return `${family}${object ? ` on ${object}` : ""} in ${place}: ${message}`;
}
