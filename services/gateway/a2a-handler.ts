import { randomUUID } from "node:crypto";
import type {
  Task as A2aTask,
  AgentCard,
  CancelTaskRequest,
  GetTaskRequest,
  ListTasksRequest,
  ListTasksResponse,
  SendMessageRequest,
  StreamResponse,
  SubscribeToTaskRequest,
} from "@a2a-js/sdk";
import {
  ContentTypeNotSupportedError,
  ExtendedAgentCardNotConfiguredError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { type ChatMessage, isTerminal, maxMessageLength } from "../../schemas/chat.ts";
import type { Origin } from "../../schemas/envelope.ts";
import type { Caller } from "../runtime/identity.ts";
import { taskIdOf } from "../runtime/tasks.ts";
import { a2aStates, a2aTask } from "./a2a-tasks.ts";
import type { Conversations } from "./conversations.ts";
import type { Task } from "./state.ts";

/** What the SDK carries from the request to the handler. */
export class A2aUser {
  readonly isAuthenticated = true;

  constructor(
    readonly caller: Caller,
    readonly origin: Origin,
    /** Fires when the caller has gone. */
    readonly ended: AbortSignal,
  ) {}

  get userName(): string {
    return this.caller.identity;
  }
}

type Stream = AsyncGenerator<StreamResponse, void, undefined>;

const isSettled = ({ state }: Task) => isTerminal(state) || state === "input-required";
const noPush = () => Promise.reject(new PushNotificationNotSupportedError());

/** A2A on the log. It keeps nothing of its own, so any replica can answer about any task. */
export class A2aHandler implements A2ARequestHandler {
  readonly createTaskPushNotificationConfig = noPush;
  readonly getTaskPushNotificationConfig = noPush;
  readonly listTaskPushNotificationConfigs = noPush;
  readonly deleteTaskPushNotificationConfig = noPush;

  constructor(
    private readonly conversations: Conversations,
    private readonly card: AgentCard,
    private readonly draining: AbortSignal,
  ) {}

  async getAgentCard(): Promise<AgentCard> {
    return this.card;
  }

  async getAuthenticatedExtendedAgentCard(): Promise<AgentCard> {
    throw new ExtendedAgentCardNotConfiguredError();
  }

  async sendMessage(request: SendMessageRequest, context: ServerCallContext): Promise<A2aTask> {
    const user = context.user as A2aUser;
    const { returnImmediately, historyLength } = request.configuration ?? {};
    const task = await this.#send(request, user);
    return a2aTask(
      returnImmediately ? task : await this.#until(task, user, isSettled),
      historyLength,
    );
  }

  async *sendMessageStream(request: SendMessageRequest, context: ServerCallContext): Stream {
    const user = context.user as A2aUser;
    yield* this.#follow(await this.#send(request, user), user);
  }

  async *resubscribe({ id }: SubscribeToTaskRequest, context: ServerCallContext): Stream {
    const task = await this.#own(id, context.user as A2aUser);
    if (isTerminal(task.state))
      throw new UnsupportedOperationError("the task has ended; get it instead");
    yield* this.#follow(task, context.user as A2aUser, true);
  }

  async getTask(
    { id, historyLength }: GetTaskRequest,
    context: ServerCallContext,
  ): Promise<A2aTask> {
    return a2aTask(await this.#own(id, context.user as A2aUser), historyLength);
  }

  async cancelTask({ id }: CancelTaskRequest, context: ServerCallContext): Promise<A2aTask> {
    const user = context.user as A2aUser;
    let task = await this.#own(id, user);
    if (!isTerminal(task.state)) {
      await this.#receive(`cancel/${randomUUID()}`, user, "", {
        context: task.context,
        task: id,
        cancel: true,
      });
      task = await this.#until(task, user, ({ state }) => isTerminal(state));
    }
    if (task.state !== "canceled")
      throw new TaskNotCancelableError(`the task has ended as ${task.state}`);
    return a2aTask(task);
  }

  async listTasks(
    request: ListTasksRequest,
    context: ServerCallContext,
  ): Promise<ListTasksResponse> {
    const {
      contextId,
      status,
      statusTimestampAfter,
      pageToken,
      pageSize = 50,
      historyLength = 0,
    } = request;
    const afterMs = statusTimestampAfter ? Date.parse(statusTimestampAfter) : 0;
    if (!(pageSize >= 1 && pageSize <= 100) || Number.isNaN(afterMs) || status < 0) {
      throw new RequestMalformedError(
        "pageSize is 1 to 100, statusTimestampAfter a time, and status a state",
      );
    }
    const rank = ({ since, task }: Task) => `${since} ${task}`;
    const matching: [string, Task][] = [];
    for (const [, task] of (await this.conversations.freshState()).tasks) {
      if (!isOwn(task, context.user as A2aUser) || (contextId && task.context !== contextId))
        continue;
      if (
        (!status || a2aStates[task.state] === status) &&
        (!afterMs || Date.parse(task.since) >= afterMs)
      )
        matching.push([rank(task), task]);
    }
    const before = pageToken ? Buffer.from(pageToken, "base64url").toString() : "~";
    const rest = matching.filter(([key]) => key < before).sort(([a], [b]) => (a < b ? 1 : -1));
    const tasks = rest.slice(0, pageSize).map(([, task]) => ({
      ...a2aTask(task, historyLength),
      ...(!request.includeArtifacts && { artifacts: [] }),
    }));
    const nextPageToken =
      rest.length > pageSize
        ? Buffer.from(rest[pageSize - 1]?.[0] ?? "").toString("base64url")
        : "";
    return { tasks, nextPageToken, pageSize, totalSize: matching.length };
  }

  /** Another caller's task reads as one that does not exist. */
  async #own(id: string, user: A2aUser): Promise<Task> {
    const task = (await this.conversations.freshState()).tasks.get(id);
    if (task && isOwn(task, user)) return task;
    throw new TaskNotFoundError(`there is no task ${id}`);
  }

  async #send({ message }: SendMessageRequest, user: A2aUser): Promise<Task> {
    const { messageId = "", taskId, contextId = "", parts = [] } = message ?? {};
    if (!/^[ -~]{1,100}$/.test(messageId) || contextId.length > 100 || parts.length === 0) {
      throw new RequestMalformedError(
        "a message needs a part and an id; its ids are at most 100 characters",
      );
    }
    if (parts.some(({ content }) => content?.$case !== "text"))
      throw new ContentTypeNotSupportedError("only text is taken");
    const text = parts.map(({ content }) => content?.value).join("\n");
    if (text.length > maxMessageLength)
      throw new RequestMalformedError(`a message is at most ${maxMessageLength} characters`);
    const id = `a2a/${user.userName.slice(0, 140)} ${messageId}`;
    const earlier = taskId ? await this.#own(taskId, user) : undefined;
    if (earlier && contextId && contextId !== earlier.context)
      throw new RequestMalformedError("the task is in another context");
    const context = earlier?.context ?? (contextId || taskIdOf(id).replace("task", "context"));
    await this.#receive(id, user, text, { context, task: earlier?.task });
    const handled = await this.conversations.until(id, user.ended, (state) =>
      state.handled.get(id),
    );
    const task = this.conversations.state.tasks.get(handled.task ?? "");
    if (task && isOwn(task, user)) return task;
    throw new UnsupportedOperationError("the task has ended, and takes no more messages");
  }

  #receive(
    id: string,
    { caller, origin }: A2aUser,
    text: string,
    a2a: NonNullable<ChatMessage["a2a"]>,
  ) {
    const conversation = `a2a:${caller.identity} ${a2a.context}`;
    const address = { platform: "a2a" as const, channel: a2a.context };
    return this.conversations.receive(id, origin, {
      conversation,
      address,
      text,
      grants: [...caller.grants],
      a2a,
    });
  }

  #until({ task: id }: Task, { ended }: A2aUser, reached: (task: Task) => boolean): Promise<Task> {
    return this.conversations.until(id, ended, ({ tasks }) => {
      const task = tasks.get(id);
      return task && reached(task) && task;
    });
  }

  /** The task, and then its changes, until it ends or comes to need an answer. */
  async *#follow(first: Task, user: A2aUser, waitsForAnswer = false): Stream {
    yield { payload: { $case: "task", value: a2aTask(first) } };
    const about = { taskId: first.task, contextId: first.context, metadata: undefined };
    for (
      let last = first, goOn = waitsForAnswer || !isSettled(first);
      goOn && user.caller.isValid();
      goOn = !isSettled(last)
    ) {
      const { state, status: said } = last;
      const changed = (task: Task) => task.state !== state || task.status !== said;
      const next = await this.#until(last, user, changed).catch(() => undefined);
      // A caller who is still there must not take our stopping for the end of the task.
      if (!next && this.draining.aborted) throw user.ended.reason;
      if (!next) return;
      last = next;
      const { status, artifacts } = a2aTask(last, 0);
      for (const artifact of artifacts)
        yield {
          payload: {
            $case: "artifactUpdate",
            value: { ...about, artifact, append: false, lastChunk: true },
          },
        };
      yield { payload: { $case: "statusUpdate", value: { ...about, status } } };
    }
  }
}

function isOwn(task: Task, user: A2aUser): boolean {
  return task.platform === "a2a" && task.identity === user.userName;
}
