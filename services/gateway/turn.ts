import {
  type GatewayConfig,
  type GatewayFact,
  isUnattended,
  noticeRaised,
  type Reply,
  reactionPlanned,
  replyPlanned,
  type Source,
  type TaskChange,
  type TerminalState,
  taskChanged,
  taskEnded,
} from "../../schemas/chat.ts";
import type { Envelope } from "../../schemas/envelope.ts";
import type { Reaction } from "../../schemas/structured.ts";
import { draftOf } from "../../streams/index.ts";
import { evolve } from "./evolve.ts";
import type { GatewayState, Task } from "./state.ts";

export type Limits = Omit<GatewayConfig, "users" | "incidents" | "executor"> & {
  /** `url`, `built-in`, or `bus:NAME`. */
  executor: string;
  observeOnly?: boolean;
};

export type Words = Pick<Reply, "text" | "layout" | "invalid">;

const endings: Record<TerminalState, string> = {
  completed: "Done.",
  failed: "That failed.",
  canceled: "Stopped.",
  rejected: "That was declined.",
};

/** The facts of one command. Each is applied to a draft, so that the next is decided after it. */
export class Turn {
  readonly facts: GatewayFact[] = [];
  readonly state: GatewayState;
  /** The input being decided on. */
  cause: Pick<Envelope, "id" | "traceparent"> | undefined;

  constructor(
    readonly limits: Limits,
    state: GatewayState,
    readonly time: string,
  ) {
    this.state = draftOf(state);
  }

  add(fact: GatewayFact): void {
    fact.causationid = this.cause?.id;
    fact.traceparent =
      this.state.tasks.get(fact.correlationid ?? "")?.traceparent ?? this.cause?.traceparent;
    this.facts.push(fact);
    evolve(this.state, fact, this.time);
  }

  #about({ task, conversation }: Pick<Task, "conversation"> & { task?: string }) {
    return { record: this.state.sessions.get(conversation)?.record, correlationid: task };
  }

  change(task: Task, changes: Omit<TaskChange, "task">): void {
    this.add({ ...this.#about(task), type: taskChanged, data: { task: task.task, ...changes } });
  }

  /** An A2A caller reads its task instead. */
  say(
    to: Pick<Task, "conversation" | "platform"> & { task?: string },
    kind: Reply["kind"],
    words: Words,
  ): void {
    const { conversation, platform, task } = to;
    if (platform === "a2a" || isUnattended(platform)) return;
    this.add({
      ...this.#about(to),
      type: replyPlanned,
      data: { conversation, platform, task, kind, ...words },
    });
  }

  /** Only a difference is drawn. */
  react({ task: id }: Pick<Task, "task">, to: Reaction): void {
    const task = this.state.tasks.get(id);
    if (!task?.ref || task.reaction === to) return;
    const { conversation, platform, ref, reaction: from } = task;
    this.add({
      ...this.#about(task),
      type: reactionPlanned,
      data: { conversation, platform, task: id, ref, from, to },
    });
  }

  /** The only way that a task ends. Its callers have checked that it had not. */
  end(task: Task, state: TerminalState, source: Source, words: Words, reaction?: Reaction): void {
    const text = words.text || endings[state];
    const data = {
      task: task.task,
      platform: task.platform,
      state,
      source,
      text,
      layout: words.layout,
    };
    const outcome = state === "completed" ? "accepted" : `TASK_${state.toUpperCase()}`;
    this.add({ ...this.#about(task), type: taskEnded, outcome, data });
    this.say(task, "answer", { ...words, text });
    if (task.platform === "system")
      this.add({ ...this.#about(task), type: noticeRaised, data: { text } });
    this.react(task, reaction ?? (state === "failed" || state === "rejected" ? "failed" : ""));
  }
}
