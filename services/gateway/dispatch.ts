import { setTimeout as sleep } from "node:timers/promises";
import { type Assignment, fromUser, type News, type Report } from "../../schemas/chat.ts";
import { elapsedMs } from "../../schemas/time.ts";
import { Deadline } from "../runtime/deadline.ts";
import { type Poll, type Port, pollMs } from "../runtime/port.ts";
import type { Conversations } from "./conversations.ts";
import { countOf, type GatewayState, inFlight } from "./state.ts";

/** Hands one executor its tasks. */
export class Dispatch implements Port {
  /** Starts under way, so that one waiting task does not wake every idle worker into a commit. */
  #starting = 0;
  /** Requests that wait for a task, oldest first. A commit wakes only those that it has work for. */
  readonly #idle = new Set<(hasWork: boolean) => void>();

  constructor(
    private readonly conversations: Conversations,
    private readonly executor: string,
    private readonly stopping: AbortSignal,
  ) {
    conversations.aggregates.on("commit", () => this.#wake());
    stopping.addEventListener("abort", () => {
      for (const answer of this.#idle) answer(false);
    });
  }

  async next(request: Poll): Promise<Assignment | undefined> {
    const { repeated } = request;
    if (repeated) this.#starting += 1;
    else if (!(await this.#waitForWork())) return undefined;
    try {
      const { assignment } = await this.conversations.execute({ start: this.executor, ...request });
      // What waits may be another executor's.
      if (!assignment && !repeated) await sleep(20);
      return assignment;
    } finally {
      this.#starting -= 1;
      this.#wake();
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

  #waitForWork(): Promise<boolean> {
    this.stopping.throwIfAborted();
    return new Promise((resolve) => {
      const answer = (hasWork: boolean) => {
        clearTimeout(timer);
        this.#idle.delete(answer);
        resolve(hasWork);
      };
      const timer = setTimeout(answer, pollMs, false);
      this.#idle.add(answer);
      this.#wake();
    });
  }

  #wake(): void {
    const { state, limits } = this.conversations;
    if (state.paused.get("executor")) return;
    const startable = Math.min(limits.maxInFlight - inFlight(state), countOf(state, "waiting"));
    for (const answer of this.#idle) {
      if (this.#starting >= startable) return;
      this.#starting += 1;
      answer(true);
    }
  }

  async #soon<T>(topic: string, ms: number, look: (state: GatewayState) => T | undefined | false) {
    this.stopping.throwIfAborted();
    using deadline = new Deadline(ms, this.stopping);
    return await this.conversations.until(topic, deadline.signal, look).catch(() => undefined);
  }
}
