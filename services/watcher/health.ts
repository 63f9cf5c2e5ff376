import type { Observation } from "../../schemas/cluster.ts";
import { elapsedMs } from "../../schemas/time.ts";
import type { Suspect, TriageConfig } from "../../schemas/triage.ts";
import type { KubernetesObject } from "../runtime/kubernetes-watch.ts";
import { imagePull, nodeNotReady, scheduling } from "./suspects.ts";

interface ContainerStatus {
  imageID?: string;
  state?: { waiting?: { reason?: string } };
}

/** A Pod or a Node. */
export interface Inspected extends KubernetesObject {
  spec?: { nodeName?: string };
  status?: {
    phase?: string;
    conditions?: { type: string; status: string; lastTransitionTime?: string }[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export type Health = Pick<Observation, "state" | "detail"> | undefined;

const failing = (detail: string): Health => ({ state: "failing", detail });
const recovered = (detail: string): Health => ({ state: "recovered", detail });

/** Pure: what an object's state says of a suspect. Undefined when it does not settle the matter. */
export function healthOf(
  { recovery }: TriageConfig,
  suspect: Suspect,
  object: Inspected | undefined,
  time: string,
): Health {
  const silentMs = elapsedMs(suspect.sightedAt, time);
  const replaced =
    suspect.kind === "Pod" &&
    !suspect.uid.startsWith("Pod/") &&
    object?.metadata.uid !== suspect.uid;
  // Its successor may be about to fail in the same way.
  if (!object || replaced)
    return silentMs >= recovery.gone ? recovered("it no longer exists") : undefined;
  const {
    phase,
    conditions,
    containerStatuses = [],
    initContainerStatuses = [],
  } = object.status ?? {};
  if (phase === "Succeeded") return recovered("it has completed");
  // An evicted pod stays as it is until it is collected.
  if (phase === "Failed")
    return silentMs >= recovery.stable ? recovered("it has ended") : undefined;
  if (suspect.family === scheduling) {
    return object.spec?.nodeName
      ? recovered("it is scheduled")
      : failing("it is still not scheduled");
  }
  const containers = [...initContainerStatuses, ...containerStatuses];
  if (suspect.family === imagePull) {
    const waiting = containers.some(({ state }) => /ImagePull/.test(state?.waiting?.reason ?? ""));
    if (waiting) return failing("its image is still not pulled");
    return containers.length > 0 && containers.every(({ imageID }) => imageID)
      ? recovered("its images are pulled")
      : undefined;
  }
  const ready = conditions?.find(({ type }) => type === "Ready");
  if (!ready) return undefined;
  if (ready.status !== "True") return failing("it is still not ready");
  if (suspect.family === nodeNotReady)
    return silentMs >= recovery.gone ? recovered("it is ready") : undefined;
  // A pod in a crash loop is ready for a moment each time round.
  const readyMs = elapsedMs(ready.lastTransitionTime ?? time, time);
  return Math.min(readyMs, silentMs) >= recovery.stable
    ? recovered("it has stayed ready")
    : undefined;
}
