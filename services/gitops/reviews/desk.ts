import type { Origin } from "../../../schemas/envelope.ts";
import { hasCode } from "../../../schemas/errors.ts";
import type { Ask, Thread } from "../../../schemas/reviews.ts";
import type { GitopsSettings } from "../../../schemas/variables/gitops.ts";
import type { SeenComment } from "../../../schemas/vcs.ts";
import type { Appender } from "../../../streams/index.ts";
import type { Vcs, VcsCall } from "../../runtime/vcs.ts";
import type { Order } from "./decide.ts";
import type { Reviews } from "./kind.ts";
import { ownMarkers, refusedMarker } from "./scope.ts";

/** What the reactors work with. */
export interface Desk {
  vcs: Vcs;
  chat: Appender;
  reviews: Reviews;
  settings: GitopsSettings;
  execute(order: Order, origin: Origin, notBefore?: string): Promise<void>;
  recordOf(thread: Thread): string | undefined;
  /** The commits that the log has a task sending up. */
  pushesOf(task: string): Promise<readonly string[]>;
}

/** Throws while GitHub cannot say, which holds the request, neither answered nor refused. */
export async function mayWrite(
  { vcs }: Desk,
  { repository, login }: Pick<Ask, "repository" | "login">,
  call: VcsCall,
): Promise<boolean> {
  const { write } = await vcs("permission", { repository, login }, call);
  if (write === "unknown") throw new Error(`whether ${login} may write is not known`);
  return write === "yes";
}

export function refusalOf(ask: Ask, thread: readonly SeenComment[]): Order {
  const refusals = ownMarkers(thread).filter((marker) => marker.startsWith(refusedMarker("")));
  return { refuse: ask, refusalsInThread: refusals.length };
}

/** Undefined if the thread was deleted, or its repository is no longer managed. */
export function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error) =>
    hasCode(error, "FORGE_NOT_FOUND", "REPOSITORY_NOT_MANAGED") ? undefined : Promise.reject(error),
  );
}
