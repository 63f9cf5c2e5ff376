import { z } from "zod";
import type { Fact, Stored } from "./envelope.ts";

export const clusterEventSeen = "fleetlog.cluster.event.v1";
export const alertReceived = "fleetlog.cluster.alert.v1";
export const objectObserved = "fleetlog.cluster.observed.v1";
export const watchReached = "fleetlog.cluster.cursor.v1";

/** One state of a Kubernetes Event. A repeat changes the same Event, and is logged again. */
export interface ClusterEvent {
  uid: string;
  reason: string;
  /** Normal or Warning. */
  type: string;
  message: string;
  count: number;
  first_seen?: string;
  last_seen: string;
  object: { kind: string; name: string; uid: string; field_path?: string };
  node?: string;
  component?: string;
}

export interface Alert {
  name: string;
  status: "firing" | "resolved";
  fingerprint: string;
  starts_at: string;
  ends_at?: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  url?: string;
}

/** What the API server says of an object that triage is concerned about. */
export interface Observation {
  suspect: string;
  state: "failing" | "recovered";
  detail: string;
  /** The last sighting that was known when it was looked at. */
  after: string;
}

export type ClusterFact = { cluster: string } & (
  | Fact<typeof clusterEventSeen, ClusterEvent>
  | Fact<typeof alertReceived, Alert>
  | Fact<typeof objectObserved, Observation>
  | Fact<typeof watchReached, { resource_version: string; server: string }>
);

export type ClusterInput = Stored<ClusterFact>;

const Time = z.iso.datetime({ offset: true });
const maxTexts = 10_000;
// Counted first, because a record gathers a fault for every key however early it is told to stop.
const Texts = z
  .preprocess(
    (texts, { issues }) => {
      if (typeof texts === "object" && Object.keys(texts ?? {}).length > maxTexts)
        issues.push({ code: "custom", message: `expected at most ${maxTexts}`, input: undefined });
      return texts;
    },
    z.record(z.string(), z.string()),
  )
  .nullish();

/** Alertmanager's webhook, version 4. */
export const AlertmanagerWebhook = z.looseObject({
  alerts: z
    .array(
      z.looseObject({
        status: z.enum(["firing", "resolved"]),
        labels: Texts,
        annotations: Texts,
        startsAt: Time,
        endsAt: Time.nullish(),
        generatorURL: z.string().nullish(),
        fingerprint: z.string().max(64).nullish(),
      }),
    )
    .max(10_000),
});
export type AlertmanagerWebhook = z.infer<typeof AlertmanagerWebhook>;
