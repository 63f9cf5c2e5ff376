import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import type { Logger } from "pino";
import {
  type Assignment,
  fromUser,
  type Report,
  type TaskMessage,
  type TerminalState,
} from "../../schemas/chat.ts";
import { messageOf } from "../../schemas/errors.ts";
import { keepTrying } from "../../streams/index.ts";
import type { Port } from "./port.ts";

/** Quick work is over before its lease or its user needs looking after. */
const firstSyncMs = 25;

/** Text, with an optional report, question or plan for platforms that can lay one out. */
export type Said = string | { text: string; structured?: unknown };
export type Outcome = string | { text: string; structured?: unknown; state?: TerminalState };

function wordsOf(said: Outcome) {
  return typeof said === "string" ? { text: said } : said;
}

/** One task, as the code that carries it out sees it. */
export class Job {
  readonly #abort = new AbortController();
  readonly #over = new AbortController();
  readonly #arrivals = new EventEmitter();
  /** All that the user has said, and how much of it has been taken. */
  readonly #said: TaskMessage[];
  #taken: number;
  #reports = 0;

  constructor(
    readonly task: Assignment,
    private readonly port: Port,
    private readonly logger: Logger,
    private readonly onWaiting: () => void,
  ) {
    this.#said = fromUser(task);
    this.#taken = this.#said.length;
  }

  /** What the user had said when the task started. */
  get text(): string {
    return fromUser(this.task)
      .map(({ text }) => text)
      .join("\n");
  }

  /** Fires when the task is stopped, has overrun, or has been given up for dead. */
  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  /** What the user has said since, and has not been taken. */
  get newMessages(): TaskMessage[] {
    return this.#said.slice(this.#taken);
  }

  /** Whatever is never taken starts the next task. */
  takeMessages(count = Number.POSITIVE_INFINITY): TaskMessage[] {
    const messages = this.newMessages.slice(0, count);
    this.#taken += messages.length;
    return messages;
  }

  progress(said: Said, resume?: string): Promise<void> {
    return this.#report({ state: "working", ...wordsOf(said), resume });
  }

  /** Asks the user, and gives the answer. */
  async ask(said: Said): Promise<string> {
    await this.#report({ ...wordsOf(said), state: "input-required" });
    return (await this.nextMessages()).map(({ text }) => text).join("\n");
  }

  /** Waits for the user. Meanwhile the worker takes other tasks. */
  async nextMessages(): Promise<TaskMessage[]> {
    this.onWaiting();
    while (this.#taken === this.#said.length)
      await once(this.#arrivals, "message", { signal: this.signal });
    return this.takeMessages();
  }

  /** @internal */
  async run(handler: Handler, abandoned: AbortSignal): Promise<void> {
    // It came as the worker stopped. Its lease will run out, as if it had been begun.
    if (abandoned.aborted) return;
    const abandon = () => this.#abort.abort(abandoned.reason);
    abandoned.addEventListener("abort", abandon);
    const timer = setTimeout(() => void this.#listen(), firstSyncMs);
    try {
      const outcome = await (async () => handler(this))().catch(
        (error): Outcome => ({ state: "failed", text: `That failed: ${messageOf(error)}` }),
      );
      await this.#report({ state: "completed", ...wordsOf(outcome ?? "") });
    } finally {
      clearTimeout(timer);
      abandoned.removeEventListener("abort", abandon);
      this.#over.abort();
    }
  }

  #listen(): Promise<void> {
    const { id: task, run } = this.task;
    return keepTrying(
      `task ${task}`,
      { logger: this.logger, signal: this.#over.signal },
      async () => {
        while (!this.#over.signal.aborted && !this.signal.aborted) {
          const { ended, messages } = await this.port.sync({ task, run, heard: this.#said.length });
          if (ended && !this.#over.signal.aborted)
            this.#abort.abort(new TaskEnded("the task has ended"));
          if (this.#said.push(...messages) > this.#taken) this.#arrivals.emit("message");
        }
      },
    );
  }

  /** Under one id however often it is sent. */
  async #report(report: Omit<Report, "task" | "run">): Promise<void> {
    const { id: task, run } = this.task;
    const id = `${task}/${run}/${++this.#reports}`;
    const whole = { ...report, task, run, heard: this.#taken };
    if (this.signal.aborted) return;
    const send = async () => void (await this.port.report(id, whole));
    await send().catch(() =>
      keepTrying(`task ${task}`, { logger: this.logger, signal: this.signal }, send),
    );
  }
}

/** The gateway ended the task, as against this process giving it up. */
export class TaskEnded extends Error {}

export type Handler = (job: Job) => Promise<Outcome | undefined> | Outcome | undefined;

export interface WorkOptions {
  concurrency: number;
  resumable?: boolean;
  logger: Logger;
  /** Stops taking tasks. */
  signal: AbortSignal;
  /** Gives up those in hand, without a word. */
  abandoned: AbortSignal;
}

/** Takes tasks from a port and runs them. */
export async function work(port: Port, handler: Handler, options: WorkOptions): Promise<void> {
  const { logger, signal, abandoned } = options;
  const inHand = new Set<Promise<unknown>>();
  const untilDoneOrWaiting = (assignment: Assignment) =>
    new Promise<void>((free) => {
      const running = new Job(assignment, port, logger, free)
        .run(handler, abandoned)
        .finally(() => {
          inHand.delete(running);
          free();
        });
      inHand.add(running);
    });
  const slot = () => {
    let request = { poll: randomUUID(), repeated: false };
    return keepTrying("waiting for a task", options, async () => {
      while (!signal.aborted) {
        const asked = request;
        request = { ...asked, repeated: true };
        const assignment = await port.next({ ...asked, resumable: options.resumable });
        request = { poll: randomUUID(), repeated: false };
        if (assignment) await untilDoneOrWaiting(assignment);
      }
    });
  };
  await Promise.all(Array.from({ length: options.concurrency }, slot));
  await Promise.all(inHand);
}
