import { z } from "zod";

/** The names of a `PlatformAgent`'s `status.usage`. */
export const Usage = z.object({
  toolExecutionsTotal: z.int().describe("Commands that the broker ran, or failed to."),
  eventsIngestedTotal: z.int().describe("Events and alerts that opened an incident."),
  remediationsProposedTotal: z.int().describe("Pull requests opened through the broker."),
  remediationsMergedTotal: z.int().describe("Those of them that were merged."),
  chatMessagesInboundTotal: z.int().describe("Chat and A2A messages."),
  sessionsTotal: z.int().describe("Incidents, and conversations that a message opened."),
  clustersRegistered: z.int().describe("Clusters that a watcher knows of now."),
  clustersMonitored: z.int().describe("Those of them whose watch is alive."),
});
export type Usage = z.infer<typeof Usage>;

/** Each watcher says which of its clusters are up: `{replica, clusters: {NAME: boolean}}`. */
export const clustersReported = "fleetlog.watcher.reported.v1";
