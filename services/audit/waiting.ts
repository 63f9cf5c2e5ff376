import {
  type AuditFact,
  ledgerPublished,
  type Publication,
  type Published,
  publishingFailed,
} from "../../schemas/audits.ts";
import { Deadline } from "../runtime/deadline.ts";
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
  let settle = (_: Heard) => {};
  const outcome = new Promise<Heard>((resolve) => {
    settle = resolve;
  });
  const stopFollowing = store.follow(audit, (event: AuditFact) => {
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
  let deadline: Deadline | undefined;
  try {
    await cause();
    deadline = new Deadline(wait.seconds * 1000, wait.signal);
    const giveUp = () => settle({ publication: "pending", ...nothing });
    if (deadline.signal.aborted) giveUp();
    deadline.signal.addEventListener("abort", giveUp);
    return await outcome;
  } finally {
    deadline?.clear();
    stopFollowing();
  }
}
