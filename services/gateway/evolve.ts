import {
  chatAdvanced,
  executorPaused,
  executorResumed,
  type GatewayFact,
  isUnattended,
  messageHandled,
  type Reply,
  reactionPlanned,
  replyPlanned,
  type Submission,
  sessionOpened,
  type TaskChange,
  taskChanged,
  taskEnded,
  taskSubmitted,
  threadStarted,
} from "../../schemas/chat.ts";
import {
  countOf,
  type GatewayState,
  isLive,
  type Session,
  type Task,
  type Touched,
} from "./state.ts";

const maxRecentReplies = 50;
/** Roughly what an entry costs beside its text. */
const entryBytes = 400;
const places = ["waiting", "running", "held"] as const;

function touch(state: GatewayState, at: string, text = ""): Touched {
  const offset = countOf(state, "bytes") + entryBytes + text.length;
  state.counts.set("bytes", offset);
  return { at, offset };
}

function place(state: GatewayState, id: string, where?: (typeof places)[number]): void {
  for (const name of places) {
    const change = Number(name === where) - Number(state[name].get(id) ?? false);
    if (change === 0) continue;
    state.counts.set(name, countOf(state, name) + change);
    if (change > 0) state[name].set(id, true);
    else state[name].delete(id);
  }
}

/** Call it before the task's state changes. */
function countAsking(state: GatewayState, id: string, next: Task["state"]): void {
  const change =
    Number(next === "input-required") - Number(state.tasks.get(id)?.state === "input-required");
  if (change !== 0) state.counts.set("asking", countOf(state, "asking") + change);
}

function update<Row extends Task | Session>(
  table: { get(key: string): Row | undefined; set(key: string, row: Row): unknown },
  key: string,
  ...changes: Partial<Row>[]
) {
  const row = table.get(key);
  if (row) table.set(key, Object.assign({}, row, ...changes));
}

export function evolve(state: GatewayState, fact: GatewayFact, time: string): void {
  switch (fact.type) {
    case chatAdvanced:
      state.cursor.set("CHAT", { logId: fact.data.log_id, through: fact.data.through });
      break;
    case messageHandled:
      state.handled.set(fact.data.key, Object.assign(touch(state, time), { task: fact.data.task }));
      break;
    case sessionOpened: {
      const { conversation, address } = fact.data;
      state.sessions.set(conversation, {
        address,
        record: fact.record,
        replies: 0,
        recent: [],
        ...touch(state, time),
      });
      break;
    }
    case threadStarted: {
      const { conversation, thread, alias } = fact.data;
      const address = state.sessions.get(conversation)?.address;
      if (address) update(state.sessions, conversation, { address: { ...address, thread } });
      state.aliases.set(alias, conversation);
      break;
    }
    case taskSubmitted:
      submit(state, fact.data, fact.traceparent, time);
      break;
    case taskChanged:
      change(state, fact.data, time);
      break;
    case taskEnded: {
      const { task, state: ending, source, text: status, layout } = fact.data;
      countAsking(state, task, ending);
      const ended = { state: ending, source, status, layout, since: time, unsaid: "" };
      update(state.tasks, task, ended, touch(state, time, status + JSON.stringify(layout ?? "")));
      place(state, task);
      release(state, state.tasks.get(task)?.next, time);
      break;
    }
    case executorPaused:
      state.paused.set("executor", { by: fact.actor ?? "", at: time, why: fact.data.why });
      break;
    case executorResumed:
      state.paused.delete("executor");
      for (const [id] of [...state.waiting]) release(state, id, time);
      break;
    case replyPlanned:
      reply(state, fact.data, time);
      break;
    case reactionPlanned:
      update(state.tasks, fact.data.task, { reaction: fact.data.to });
  }
}

/** Its time to find an executor starts now. */
function release(state: GatewayState, id: string | undefined, time: string): void {
  if (!id || !isLive(state, id)) return;
  update(state.tasks, id, { since: time });
  place(state, id, "waiting");
}

function submit(
  state: GatewayState,
  submission: Submission,
  traceparent: string | undefined,
  time: string,
): void {
  const { task, conversation, context, platform, identity, grants, executor, ref, message } =
    submission;
  const { at, offset } = touch(state, time, message.text);
  state.tasks.set(task, {
    task,
    conversation,
    context,
    platform,
    identity,
    grants,
    executor,
    ref,
    pullRequest: submission.pullRequest,
    traceparent,
    submittedAt: time,
    at,
    offset,
    state: "submitted",
    messages: [message],
    status: "",
    since: time,
    run: 0,
    reaction: "",
  });
  const before = isUnattended(platform) ? state.sessions.get(conversation)?.task : undefined;
  const held = before !== undefined && isLive(state, before);
  if (held) update(state.tasks, before, { next: task });
  place(state, task, held ? "held" : "waiting");
  update(state.sessions, conversation, { task, at, offset });
}

function change(state: GatewayState, { message, ...changes }: TaskChange, time: string): void {
  const before = state.tasks.get(changes.task);
  if (!before) return;
  const task = Object.assign({}, before);
  for (const [name, value] of Object.entries(changes))
    if (value !== undefined) Object.assign(task, { [name]: value });
  if (message)
    Object.assign(task, touch(state, time, message.text), {
      messages: [...task.messages, message],
    });
  if (task.state !== before.state) task.since = time;
  countAsking(state, task.task, task.state);
  state.tasks.set(task.task, task);
  place(state, task.task, task.state === "submitted" ? "waiting" : "running");
}

function reply(
  state: GatewayState,
  { conversation, platform, task, kind, text }: Reply,
  time: string,
): void {
  const session = state.sessions.get(conversation);
  if (!session) return;
  const kept = platform === "console";
  const recent = kept
    ? [...session.recent.slice(1 - maxRecentReplies), { kind, text }]
    : session.recent;
  update(
    state.sessions,
    conversation,
    { replies: session.replies + 1, recent },
    touch(state, time, kept ? text : ""),
  );
  if (task && kind === "progress") update(state.tasks, task, { saidAt: time });
}
