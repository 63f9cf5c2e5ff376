import pLimit from "p-limit";
import { FleetlogError } from "../../schemas/errors.ts";

/** Runs some at once, lets some wait, and refuses the rest. */
export function bounded(what: string, running: number, waiting: number) {
  const limit = pLimit(running);
  return async <T>(work: () => Promise<T>): Promise<T> => {
    if (limit.activeCount + limit.pendingCount < running + waiting) return limit(work);
    throw new FleetlogError("OVERLOADED", `too many ${what} at once; try again shortly`);
  };
}
