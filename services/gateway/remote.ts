import { setTimeout as sleep } from "node:timers/promises";
import { type Message, type Part, SendMessageRequest, type Task, TaskState } from "@a2a-js/sdk";
import type { Client } from "@a2a-js/sdk/client";
import pRetry from "p-retry";
import type { TaskMessage, TerminalState } from "../../schemas/chat.ts";
import { structuredSchema } from "../../schemas/structured.ts";
import { connectA2a, textOfParts } from "../runtime/a2a-client.ts";
import { type Handler, type Job, type Outcome, TaskEnded } from "../runtime/worker.ts";

const maxPollMs = 1000;

const endings = new Map<TaskState | undefined, TerminalState>([
  [TaskState.TASK_STATE_COMPLETED, "completed"],
  [TaskState.TASK_STATE_FAILED, "failed"],
  [TaskState.TASK_STATE_CANCELED, "canceled"],
  [TaskState.TASK_STATE_REJECTED, "rejected"],
  [TaskState.TASK_STATE_AUTH_REQUIRED, "failed"],
]);

function saidIn(parts: Part[] = []) {
  const structure = parts.findLast(
    ({ content, mediaType }) =>
      content?.$case === "data" &&
      (mediaType === structuredSchema || content.value?.schema === structuredSchema),
  );
  return { text: textOfParts(parts), structured: structure?.content?.value };
}

function outcomeOf({ status, artifacts }: Task, state: TerminalState): Outcome {
  const results = artifacts
    .filter(({ name }) => !["thinking", "activity", "progress"].includes(name))
    .map(({ parts }) => saidIn(parts));
  const text = results
    .map((one) => one.text)
    .filter(Boolean)
    .join("\n\n");
  const result = { text, structured: results.findLast((one) => one.structured)?.structured };
  return { state, ...(text && state === "completed" ? result : saidIn(status?.message?.parts)) };
}

/** One task, carried out by an A2A agent. */
class Relay {
  #remote: string | undefined;
  #deaf = false;

  constructor(
    private readonly job: Job,
    private readonly client: Client,
  ) {
    this.#remote = job.task.resume;
  }

  async run(): Promise<Outcome> {
    const { job } = this;
    let result = this.#remote
      ? await this.#resume()
      : await this.#send({ id: job.task.id, text: job.text });
    let said = "";
    for (let pauseMs = 5; ; pauseMs = Math.min(maxPollMs, pauseMs * 1.5)) {
      if ("parts" in result) return saidIn(result.parts);
      const ending = endings.get(result.status?.state);
      if (ending) return outcomeOf(result, ending);
      const status = saidIn(result.status?.message?.parts);
      const asks = result.status?.state === TaskState.TASK_STATE_INPUT_REQUIRED;
      if (this.#remote !== result.id || (!asks && status.text !== said))
        await job.progress(asks ? "" : status, result.id);
      this.#remote = result.id;
      said = status.text;
      if (asks) {
        result = await this.#send({
          id: `${job.task.id}-${result.status?.timestamp}`,
          text: await job.ask(status),
        });
        // Until the agent has moved on, its task may still show the question just answered.
        for (let looks = 0; looks < 50 && this.#stillAsks(result, status.text); looks++)
          result = await this.#get(100);
      } else {
        await this.#steer();
        result = await this.#get(pauseMs);
      }
    }
  }

  async cancel(): Promise<void> {
    if (!this.#remote) return;
    const options = { signal: AbortSignal.timeout(5000) };
    await this.client
      .cancelTask({ id: this.#remote, tenant: "", metadata: undefined }, options)
      .catch(() => {});
  }

  /** What an agent will not take while it works is kept for its next question, or the next task. */
  async #steer(): Promise<void> {
    const [message] = this.job.newMessages;
    if (!message || this.#deaf) return;
    await this.#send(message).then(
      () => this.job.takeMessages(1),
      () => {
        this.#deaf = true;
      },
    );
  }

  #stillAsks(result: Task | Message, question: string): boolean {
    if ("parts" in result || result.status?.state !== TaskState.TASK_STATE_INPUT_REQUIRED)
      return false;
    return textOfParts(result.status.message?.parts) === question;
  }

  /** After another gateway died with it: a question that was already put is not put again. */
  async #resume(): Promise<Task | Message> {
    const { messages, id } = this.job.task;
    const task = await this.#get(0);
    const asked = messages.findLastIndex(({ from }) => from === "agent");
    if (!this.#stillAsks(task, messages[asked]?.text ?? "\0")) return task;
    const given = messages.slice(asked + 1);
    const answers = given.length > 0 ? given : await this.job.nextMessages();
    await this.#send({
      id: `${id}-${task.status?.timestamp}`,
      text: answers.map(({ text }) => text).join("\n"),
    });
    return this.#get(100);
  }

  async #get(pauseMs: number): Promise<Task> {
    const { signal } = this.job;
    await sleep(pauseMs, undefined, { signal });
    const get = () =>
      this.client.getTask({ id: this.#remote ?? "", tenant: "", historyLength: 0 }, { signal });
    // Through a restart of the agent, though not for ever.
    return pRetry(
      () => get().catch((cause) => Promise.reject(new Error(cause.message, { cause }))),
      { retries: 6, minTimeout: 250, signal },
    );
  }

  /** The message id is the same if this is sent again, so that the agent can tell. */
  #send({ id, text }: Pick<TaskMessage, "id" | "text">): Promise<Task | Message> {
    const {
      task: { id: task, context: contextId, identity, record, traceparent },
      signal,
    } = this.job;
    const message = {
      messageId: id,
      role: "ROLE_USER",
      contextId,
      taskId: this.#remote,
      parts: [{ text }],
      metadata: { requester: identity, record, task, traceparent },
    };
    return this.client.sendMessage(
      SendMessageRequest.fromJSON({ message, configuration: { returnImmediately: true } }),
      { signal },
    );
  }
}

export function remoteExecutor(url: string, token: string | undefined): Handler {
  let client: Promise<Client> | undefined;
  return async (job) => {
    let relay: Relay | undefined;
    try {
      client ??= connectA2a(new URL(url), token ? { authorization: `Bearer ${token}` } : {});
      relay = new Relay(job, await client);
      return await relay.run();
    } catch (error) {
      // Its card may have changed.
      client = undefined;
      // If this gateway is only going away, another will carry on with the agent's task.
      if (!job.signal.aborted || job.signal.reason instanceof TaskEnded) await relay?.cancel();
      throw error;
    }
  };
}
