import { accessChecks } from "./access.ts";
import { capacityChecks } from "./capacity.ts";
import type { Check } from "./check.ts";
import { cronJobChecks } from "./cronjobs.ts";
import { disruptionChecks } from "./disruption.ts";
import { endpointChecks } from "./endpoints.ts";
import { exposureChecks } from "./exposure.ts";
import { lifecycleChecks } from "./lifecycle.ts";
import { placementChecks } from "./placement.ts";
import { podSecurityChecks } from "./pod-security.ts";

export const checks: ReadonlyMap<string, Check> = new Map(
  Object.entries({
    ...podSecurityChecks,
    ...accessChecks,
    ...exposureChecks,
    ...capacityChecks,
    ...disruptionChecks,
    ...placementChecks,
    ...lifecycleChecks,
    ...endpointChecks,
    ...cronJobChecks,
  }),
);

const gke = { product: "GKE", group: "networking.gke.io" };

/** Checks that the collector cannot make, and the API group that shows a cluster to need them. */
export const googleChecks: ReadonlyMap<string, { product: string; group: string }> = new Map([
  ["workload-identity-off", gke],
  ["legacy-metadata", gke],
  ["public-control-plane", gke],
  ["kcc-object-wedged", { product: "Config Connector", group: "core.cnrm.cloud.google.com" }],
  ["configsync-reconciler-stalled", { product: "Config Sync", group: "configsync.gke.io" }],
  ["untargeted-compute-class-workload", { product: "ComputeClass", group: "cloud.google.com" }],
]);
