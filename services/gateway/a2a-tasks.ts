import { type Task as A2aTask, Message, type Part, TaskState } from "@a2a-js/sdk";
import { isTerminal, type TaskMessage } from "../../schemas/chat.ts";
import { type Layout, structuredSchema } from "../../schemas/structured.ts";
import type { Task } from "./state.ts";

export const a2aStates: Record<Task["state"], TaskState> = {
  submitted: TaskState.TASK_STATE_SUBMITTED,
  working: TaskState.TASK_STATE_WORKING,
  "input-required": TaskState.TASK_STATE_INPUT_REQUIRED,
  completed: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  canceled: TaskState.TASK_STATE_CANCELED,
  rejected: TaskState.TASK_STATE_REJECTED,
};

function partsOf(text: string, layout?: Layout): Part[] {
  const blank = { metadata: undefined, filename: "", mediaType: "" };
  const data = layout && {
    ...blank,
    content: { $case: "data" as const, value: { schema: structuredSchema, ...layout } },
  };
  return [{ ...blank, content: { $case: "text", value: text } }, ...(data ? [data] : [])];
}

function messageOf(
  { task: taskId, context: contextId }: Task,
  { id, from, text }: TaskMessage,
): Message {
  // A caller's message ids are kept behind its identity, so that two callers' cannot meet.
  const messageId = from === "user" ? id.slice(id.indexOf(" ") + 1) : id;
  return {
    ...Message.fromJSON({
      messageId,
      taskId,
      contextId,
      role: from === "user" ? "ROLE_USER" : "ROLE_AGENT",
    }),
    parts: partsOf(text),
  };
}

/** A task as A2A has it. */
export function a2aTask(task: Task, historyLength?: number): A2aTask {
  const { state, status: text, source } = task;
  const completed = state === "completed";
  const message =
    text && !completed
      ? messageOf(task, { id: `${task.task}/${task.since}`, from: "agent", text })
      : undefined;
  const history = historyLength === 0 ? [] : task.messages.slice(-(historyLength ?? 0));
  const result = {
    artifactId: "result",
    name: "result",
    description: "",
    parts: partsOf(text, task.layout),
    metadata: undefined,
    extensions: [],
  };
  return {
    id: task.task,
    contextId: task.context,
    status: { state: a2aStates[state], message, timestamp: task.since },
    artifacts: completed ? [result] : [],
    history: history.map((one) => messageOf(task, one)),
    metadata: isTerminal(state) ? { source } : undefined,
  };
}
