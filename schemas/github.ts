import { z } from "zod";
import type { Fact } from "./envelope.ts";
import type { PollCursor } from "./forge.ts";

/** GitHub sends nothing above 25 MB. */
export const maxWebhookBytes = 25 * 1024 * 1024;

export const WebhookHeaders = z.looseObject({
  "x-github-delivery": z.string("required").regex(/^[!-~]{1,200}$/, "expected a delivery id"),
  "x-github-event": z.string("required").regex(/^[!-~]{1,100}$/, "expected an event name"),
});

export const WebhookAccepted = z.object({ delivery_id: z.string() });

export const webhookDelivered = "fleetlog.github.delivered.v1";

/** The event's id is GitHub's delivery id, which a redelivery keeps. */
export type DeliveredFact = Fact<typeof webhookDelivered, { event: string; payload: unknown }>;

/** Its data is a `GithubInput`. */
export const inputPolled = "fleetlog.github.polled.v1";

/** The id of the event that gives a merge's files. */
export function mergeId(repository: string, number: number): string {
  return `merge:${repository.toLowerCase()}#${number}`;
}

export const pollLeased = "fleetlog.poll.leased.v1";
export const pollAdvanced = "fleetlog.poll.advanced.v1";

export type PollFact =
  | Fact<typeof pollLeased, { holder: string; expires_at: string }>
  | Fact<typeof pollAdvanced, { repository: string; cursor: PollCursor }>;
