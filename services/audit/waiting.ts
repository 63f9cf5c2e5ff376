import { addAbortListener } from "node:events";
import {
  ledgerPublished,
  type Publication,
  type Published,
  publishingFailed,
} from "../../schemas/audits.ts";
import type { Store } from "./store.ts";

export type Heard = Publication & Pick<Published, "answers">;

/** Runs `cause`, and waits for the reactor, on whichever replica, to publish what it asked for. */
export async function published(
  store: Store,
  audit: string,
  wait: { seconds: number; signal: AbortSignal; until(published: Published): boolean },
  cause: () => Promise<unknown>,
): Promise<Heard> {
  const nothing = { actions: [], answers: [] };
  const { promise: outcome, resolve: settle } = Promise.withResolvers<Heard>();
  using _following = store.follow(audit, (event) => {
    if (event.type === ledgerPublished && wait.until(event.data)) {
      const { memory, actions, answers, unfinished: problem } = event.data;
      settle({
        publication: problem ? "pending" : "done",
        problem,
        url: memory.url,
        actions,
        answers,
      });
    } else if (event.type === publishingFailed) {
      const { reason: problem, final } = event.data;
      settle({ publication: final ? "failed" : "pending", problem, ...nothing });
    }
  });
  await cause();
  const giveUp = () => settle({ publication: "pending", ...nothing });
  using _timer = setTimeout(giveUp, wait.seconds * 1000);
  using _listener = addAbortListener(wait.signal, giveUp);
  return await outcome;
}
