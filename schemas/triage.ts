import { z } from "zod";
import type { Fact, Position } from "./envelope.ts";
import { Moment } from "./forensics.ts";
import { Duration, durationMs } from "./time.ts";

const Span = z.union(
  [z.literal("0s").transform(() => 0), Duration.transform(durationMs)],
  "expected a duration with its unit, such as 90s or 2m",
);
const span = (usual: string) => Span.prefault(usual);
const count = (usual: number) => z.int().min(0).default(usual);
const names = (...usual: string[]) => z.array(z.string().min(1).max(200)).max(200).default(usual);
const Interval = Span.pipe(
  z.number().min(100, "must be at least 100ms").max(3_600_000, "must be at most 1h"),
);

/** Once parsed, durations are milliseconds. */
export const TriageConfig = z.strictObject({
  reasons: names(
    ...["Failed", "FailedToDrainNode", "CrashLoopBackOff", "BackOff", "ImagePullBackOff"],
    ...["ErrImagePull", "OOMKilled", "FailedScheduling", "FailedMount", "Unhealthy"],
    ...["NetworkNotReady", "NodeNotReady", "Evicted"],
  ),
  /** The first rule that fits names a reason's family. Otherwise it is a family by itself. */
  families: z
    .array(z.strictObject({ family: z.string().max(100), reasons: names(), mentions: names() }))
    .max(100)
    .default([
      { family: "ImagePullBackOff", reasons: ["ErrImagePull"], mentions: [] },
      { family: "ImagePullBackOff", reasons: ["BackOff"], mentions: ["pulling image"] },
      {
        family: "ImagePullBackOff",
        reasons: ["Failed"],
        mentions: ["pull image", "ErrImagePull", "ImagePullBackOff"],
      },
      { family: "CrashLoopBackOff", reasons: ["BackOff"], mentions: [] },
    ]),
  /** A family whose name holds one of these is critical. */
  critical: names(
    "drain",
    "evict",
    "schedul",
    "capacity",
    "oomkilled",
    "crashloopbackoff",
    "failedmount",
    "nodenotready",
  ),
  namespaces: z.strictObject({ allow: names(), exclude: names() }).prefault({}),
  gates: z
    .strictObject({
      unhealthyMinCount: count(3),
      backoffMinCount: count(3),
      imagePullTransientMinCount: count(3),
      failedSchedulingMinCount: count(5),
      failedSchedulingMinSpan: span("2m"),
      failedSchedulingStale: span("15m"),
      scaleUpHold: span("15m"),
      settle: span("2m"),
      autopilotClusters: names(),
    })
    .prefault({}),
  window: span("24h"),
  dailyWarningCap: count(5),
  digestAfter: span("1h"),
  followUpAfter: span("15m"),
  maxSymptoms: z.int().min(2).max(1000).default(20),
  recovery: z
    .strictObject({ hold: span("30s"), gone: span("1m"), stable: span("5m"), quiet: span("1h") })
    .prefault({}),
  intervals: z
    .strictObject({
      watch: Interval.prefault("30s"),
      probe: Interval.prefault("10s"),
      rescan: Interval.prefault("1m"),
    })
    .prefault({}),
});
export type TriageConfig = z.output<typeof TriageConfig>;

export type Severity = "info" | "warning" | "critical";

/** One object failing in one way, or one alert. */
export interface Suspect {
  cluster: string;
  namespace?: string;
  workload?: string;
  node?: string;
  kind: string;
  name: string;
  uid: string;
  family: string;
  severity: Severity;
  message: string;
  count: number;
  /** By the cluster's clock. */
  firstSeen?: string;
  lastSeen: string;
  /** By ours. */
  sightedAt: string;
  registry?: string;
  /** What failed a pull: the registry for now, the registry for good, or the image. */
  pull?: "transient" | "registry" | "image";
  /** Empty for none. */
  incident: string;
  /** The gate that last held it back, or empty. */
  gate: string;
  failing: boolean;
}

export const decisions = [
  "opened",
  "folded",
  "deduped",
  "filtered",
  "muted",
  "digested",
  "recovered",
] as const;

export interface Decided {
  decision: (typeof decisions)[number];
  gate?: string;
  /** In words. */
  why: string;
  /** The Kubernetes reason, or the alert's name. */
  reason: string;
  /** What it changes: the source's last state, a suspect's properties, a scale-up verdict. */
  seen?: [source: string, count: number, time: string];
  suspect?: [key: string, changes: Partial<Suspect>];
  scaleUp?: [pod: string, granted: boolean];
  /** Causes that now lead to this event's incident. */
  causes?: string[];
  /** The gate that this lifts. */
  lifts?: string;
  /** The time of the input. */
  at: string;
}

const Pattern = z.string().min(1).max(253).regex(/^[^!]/, "may not start with !").optional();

export const MuteRequest = z
  .strictObject({
    cluster: Pattern,
    namespace: Pattern,
    workload: Pattern,
    reason: Pattern,
    for: Duration.refine((text) => durationMs(text) <= 30 * 86_400_000, "must be at most 30d"),
    why: z.string().max(1000).optional(),
  })
  .refine(
    (mute) => mute.cluster ?? mute.namespace ?? mute.workload ?? mute.reason,
    "name a cluster, namespace, workload or reason",
  );
export type MuteRequest = z.infer<typeof MuteRequest>;

export const Mute = z
  .object({
    id: z.string(),
    cluster: Pattern,
    namespace: Pattern,
    workload: Pattern,
    reason: Pattern,
    until: z.string(),
    why: z.string().optional(),
    by: z.string(),
  })
  .meta({ id: "Mute" });
export type Mute = z.infer<typeof Mute>;

export const triageDecided = "fleetlog.triage.decided.v1";
export const triageAdvanced = "fleetlog.triage.advanced.v1";
export const triageMuted = "fleetlog.triage.muted.v1";
export const triageUnmuted = "fleetlog.triage.unmuted.v1";
export const triageDigested = "fleetlog.triage.digest.v1";
export const incidentOpened = "fleetlog.incident.opened.v1";
export const incidentNoted = "fleetlog.incident.noted.v1";
export const incidentEnded = "fleetlog.incident.ended.v1";

export interface Note {
  kind: "symptom" | "escalation" | "follow-up" | "recovery";
  text: string;
  family: string;
  /** The workload and family that it is the first symptom of. */
  topic?: string;
  /** The record has all the symptoms that it may; this one is written only if it closes it. */
  surplus?: true;
  /** A new `affected_service`. */
  affected?: string;
}

export interface DigestLine {
  topic: string;
  text: string;
  count: number;
}

export type TriageFact =
  | Fact<typeof triageDecided, Decided>
  /** How far triage has read, and the inputs on the way whose reason it does not look at. */
  | Fact<typeof triageAdvanced, { log_id: string; through: Position; ignored: string[] }>
  | Fact<typeof triageMuted, Mute>
  | Fact<typeof triageUnmuted, { id: string }>
  | Fact<typeof triageDigested, { since: string; lines: DigestLine[]; more: number }>
  | (Fact<
      typeof incidentOpened,
      Omit<Note, "kind"> & { severity: Severity; cause: string; at: string }
    > & { record: string })
  | (Fact<typeof incidentNoted, Note> & { record: string })
  | (Fact<typeof incidentEnded, { why: "closed" | "silent" }> & { record: string });

export const RehearsalRequest = z.strictObject({
  config: TriageConfig,
  since: Moment,
  until: Moment.optional(),
});
export type RehearsalRequest = z.output<typeof RehearsalRequest>;

const Rehearsed = z.object({
  cause: z.string(),
  opened_at: z.string(),
  severity: z.string(),
  symptom: z.string(),
  inputs: z.int(),
});
export type Rehearsed = z.infer<typeof Rehearsed>;

export const Rehearsal = z.object({
  inputs: z.int(),
  same: z.int(),
  /** `current` is absent for an incident that the change adds, and `changed` for one it removes. */
  differences: z.array(z.object({ current: Rehearsed.optional(), changed: Rehearsed.optional() })),
});
export type Rehearsal = z.infer<typeof Rehearsal>;
