import type { Assignment, News, Report } from "../../schemas/chat.ts";
import { elapsedMs } from "../../schemas/time.ts";
import { Deadline } from "../runtime/deadline.ts";
import type { Conversations } from "./conversations.ts";
import { fromUser } from "./reports.ts";
import { countOf, type GatewayState, inFlight } from "./state.ts";

/** The longest that a request is kept waiting for something to tell. */
export const pollMs = 2000;

/** What an executor needs of the gateway, in this process or over the bus. Each may be repeated. */
export interface Port {
  /** A task to run, if there is one soon. */
  next(request: { poll: string; repeated: boolean }): Promise<Assignment | undefined>;
  /** Keeps the lease, and tells of the user's messages after the first `heard`. */
  sync(request: { task: string; run: number; heard: number }): Promise<News>;
  report(id: string, report: Report): Promise<unknown>;
}

/** Hands one executor its tasks. */
export class Dispatch implements Port {
  /** Starts under way, so that one waiting task does not wake every idle worker into a commit. */
  #starting = 0;

  constructor(
    private readonly conversations: Conversations,
    private readonly executor: string,
    private readonly stopping: AbortSignal,
  ) {}

  async next({
    poll,
    repeated,
  }: {
    poll: string;
    repeated: boolean;
  }): Promise<Assignment | undefined> {
    const reserve = (state: GatewayState) => {
      const room = this.conversations.limits.maxInFlight - inFlight(state);
      return Math.min(room, countOf(state, "waiting")) > this.#starting && ++this.#starting;
    };
    if (repeated) this.#starting += 1;
    else if (!(await this.#soon("queue", pollMs, reserve))) return undefined;
    try {
      const { assignment } = await this.conversations.execute({
        start: this.executor,
        poll,
        repeated,
      });
      // What waits may be another executor's.
      if (!assignment && !repeated) await this.#soon("nothing", 20, () => false);
      return assignment;
    } finally {
      this.#starting -= 1;
    }
  }

  async sync({
    task: id,
    run,
    heard,
  }: {
    task: string;
    run: number;
    heard: number;
  }): Promise<News> {
    const { conversations } = this;
    const { lease } = conversations.limits;
    const newsIn = (state: GatewayState): News | undefined => {
      const task = state.tasks.get(id);
      const ended = task?.run !== run || task.executor !== this.executor || !state.running.get(id);
      const messages = task && !ended ? fromUser(task).slice(heard) : [];
      return ended || messages.length > 0 ? { ended, messages } : undefined;
    };
    // Another replica may have started it a moment ago.
    const known = conversations.state.tasks.get(id)?.run === run;
    const state = known ? conversations.state : await conversations.freshState();
    const leftMs = elapsedMs(new Date().toISOString(), state.tasks.get(id)?.leaseUntil ?? "");
    if (!newsIn(state)?.ended && leftMs < (lease * 2) / 3)
      await conversations.execute({ renew: id, run });
    return (
      (await this.#soon(id, Math.min(pollMs, lease / 4), newsIn)) ?? { ended: false, messages: [] }
    );
  }

  report(id: string, report: Report): Promise<void> {
    return this.conversations.report(this.executor, id, report);
  }

  async #soon<T>(topic: string, ms: number, look: (state: GatewayState) => T | undefined | false) {
    this.stopping.throwIfAborted();
    const deadline = new Deadline(ms, this.stopping);
    try {
      return await this.conversations.until(topic, deadline.signal, look);
    } catch {
      return undefined;
    } finally {
      deadline.clear();
    }
  }
}
