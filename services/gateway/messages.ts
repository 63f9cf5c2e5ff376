import { hash } from "node:crypto";
import {
  type ChatMessage,
  isUnattended,
  messageHandled,
  sessionOpened,
  taskSubmitted,
} from "../../schemas/chat.ts";
import { type Reaction, statusWords, stopWords } from "../../schemas/structured.ts";
import { after, elapsedMs } from "../../schemas/time.ts";
import { taskIdOf } from "../runtime/tasks.ts";
import { countOf, inFlight, isLive, isRemembered, sessionAt, type Task } from "./state.ts";
import type { Turn } from "./turn.ts";

const maxWaiting = 10_000;
const maxMessagesPerTask = 50;

const askWords: [Reaction, RegExp][] = [
  ["incident", /\b(incident|outage|down)\b/i],
  ["security", /\b(security|rbac|cve|vulnerab\w*)\b/i],
  ["upgrade", /\b(upgrade|patch)\b/i],
  ["cost", /\b(costs?|spend|waste)\b/i],
  ["change", /\b(change|fix|scale|deploy|roll ?back)\b/i],
  ["investigate", /\b(why|investigate|debug|diagnose)\b/i],
  ["fleet", /\b(fleet|clusters)\b/i],
  ["board", /\b(board|backlog)\b/i],
];

/** The session's id, as executors, traces and the audit trail know it. */
export function contextOf({
  a2a,
  conversation,
}: Pick<ChatMessage, "a2a" | "conversation">): string {
  return a2a?.context ?? hash("sha256", conversation).slice(0, 32);
}

export function once(turn: Turn, key: string): boolean {
  const handled = turn.state.handled.get(key);
  return !handled || !isRemembered(turn.state, handled, turn.time);
}

export function openSession(
  turn: Turn,
  conversation: string,
  address: ChatMessage["address"],
  record?: string,
) {
  if (sessionAt(turn.state, conversation, turn.time)) return;
  turn.add({ type: sessionOpened, record, data: { conversation, address } });
}

export function takeMessage(turn: Turn, id: string, identity: string, message: ChatMessage): void {
  if (!once(turn, id)) return;
  const conversation = turn.state.aliases.get(message.conversation) ?? message.conversation;
  const handled = (as: string, task?: string) =>
    turn.add({ type: messageHandled, correlationid: task, data: { key: id, task, as } });
  const to = { conversation, platform: message.address.platform };
  if (message.stranger) {
    // One notice for each sender, in a session that is theirs alone and is not a thread's.
    handled("refused");
    if (sessionAt(turn.state, identity, turn.time)) return;
    openSession(turn, identity, message.address);
    turn.say({ ...to, conversation: identity }, "notice", {
      text: "You are not on the list of people who may use this agent.",
    });
    return;
  }
  openSession(turn, conversation, message.address, message.record);
  if (isUnattended(to.platform)) {
    handled("task", submit(turn, id, identity, message));
    return;
  }
  const latest = message.a2a ? message.a2a.task : turn.state.sessions.get(conversation)?.task;
  const task = turn.state.tasks.get(latest ?? "");
  const live = isLive(turn.state, latest) ? task : undefined;
  const words = message.a2a ? "" : message.text.trim();
  if (message.a2a?.cancel || stopWords.test(words)) {
    if (live) turn.end(live, "canceled", "supervisor", { text: `Stopped by ${identity}.` });
    else turn.say(to, "notice", { text: "Nothing is running here." });
    handled("stop", latest);
  } else if (statusWords.test(words)) {
    turn.say(to, "notice", { text: statusOf(turn, task) });
    handled("status", latest);
  } else if (live) {
    handled(steer(turn, live, id, identity, message.text), latest);
  } else if (message.a2a?.task) {
    handled("too late");
  } else {
    handled("task", submit(turn, id, identity, { ...message, conversation }));
  }
}

function statusOf({ time }: Turn, task: Task | undefined): string {
  if (!task) return "Nothing has been asked here yet.";
  const seconds = Math.round(elapsedMs(task.since, time) / 1000);
  if (task.state === "submitted") return `It has been waiting for an executor for ${seconds} s.`;
  if (task.state === "input-required") return `It is waiting for your answer: ${task.status}`;
  if (task.state === "working")
    return `It has been working for ${seconds} s. ${task.status}`.trim();
  return `Nothing is running. The last task ended as ${task.state}, ${seconds} s ago.`;
}

/** Only who asked may steer or answer: the task runs with their rights. Anyone there may stop it. */
function steer(turn: Turn, task: Task, id: string, identity: string, text: string): string {
  const refusal =
    identity !== task.identity
      ? `${task.identity} has a task running here. Ask in another thread, or say stop.`
      : task.messages.length >= maxMessagesPerTask &&
        "This task can take no more messages. Say stop, and ask again.";
  if (refusal) {
    turn.say(task, "notice", { text: refusal });
    return "refused";
  }
  const answers = task.state === "input-required";
  turn.change(task, {
    message: { id, from: "user", text },
    ...(answers && { state: "working", leaseUntil: after(turn.time, turn.limits.lease) }),
  });
  if (answers) turn.react(task, askOf(task.messages[0]?.text ?? ""));
  return answers ? "answer" : "steer";
}

function askOf(text: string): Reaction {
  return askWords.find(([, words]) => words.test(text))?.[0] ?? "question";
}

export function submit(
  turn: Turn,
  id: string,
  identity: string,
  message: Omit<ChatMessage, "address"> & { address: Pick<ChatMessage["address"], "platform"> },
): string {
  const { state, limits } = turn;
  const {
    conversation,
    address: { platform },
    grants,
    ref,
    text,
  } = message;
  const task = taskIdOf(id);
  const waiting = countOf(state, "waiting") + countOf(state, "held");
  const ahead = waiting + inFlight(state);
  const context = contextOf(message);
  const data = {
    task,
    conversation,
    context,
    platform,
    identity,
    grants,
    executor: limits.executor,
    ref,
    pullRequest: message.pullRequest,
    message: { id, from: "user" as const, text },
  };
  turn.add({
    type: taskSubmitted,
    record: state.sessions.get(conversation)?.record,
    correlationid: task,
    data,
  });
  const submitted = state.tasks.get(task) as Task;
  const refusal = limits.observeOnly
    ? "fleetlog is in observe-only mode, so your message is recorded and nothing is done."
    : waiting >= maxWaiting && "Too many tasks are waiting. Ask again later.";
  if (refusal) {
    turn.end(submitted, "rejected", "supervisor", { text: refusal });
    return task;
  }
  turn.react(submitted, askOf(text));
  const pause = state.paused.get("executor");
  if (pause) {
    turn.say(submitted, "notice", {
      text: `${pause.by} has paused the agent. This starts when it is resumed.`,
    });
  } else if (ahead >= limits.maxInFlight) {
    turn.say(submitted, "notice", {
      text: `The agent is busy with ${ahead} before yours. It will start when there is room.`,
    });
  }
  return task;
}
