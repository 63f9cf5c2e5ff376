import type { Thread } from "../../schemas/reviews.ts";

export const gitopsActor = "fleetlog:gitops";

/** For days: a missing permission or an outage of GitHub must not lose an answer. */
export const patience = { leaseMs: 30_000, firstRetryMs: 250, maxAttempts: 1000 };

/** One aggregate of each kind: the limits on reviews span pull requests and repositories. */
export const shard = "0";

export function nameOf({ repository, number }: Thread): string {
  return `${repository}#${number}`;
}
