import { type Assignment, executorPaused, executorResumed } from "../../schemas/chat.ts";
import { after, elapsedMs } from "../../schemas/time.ts";
import type { Poll } from "../runtime/port.ts";
import { isProgressDue } from "./reports.ts";
import { inFlight, type Task } from "./state.ts";
import type { Turn } from "./turn.ts";

const maxRuns = 3;
const maxFactsPerTick = 400;

function assignmentOf({ state }: Turn, task: Task): Assignment {
  const {
    task: id,
    run,
    context,
    identity,
    grants,
    platform,
    pullRequest,
    traceparent,
    messages,
    resume,
  } = task;
  const record = state.sessions.get(task.conversation)?.record;
  return {
    id,
    run,
    context,
    identity,
    grants,
    record,
    platform,
    pullRequest,
    traceparent,
    messages: [...messages],
    resume,
  };
}

/** The only way that an executor gets a task, so a late one cannot have a task that has ended. */
export function start(
  turn: Turn,
  executor: string,
  { poll, repeated, resumable }: Poll,
): Assignment | undefined {
  const { state, limits, time } = turn;
  // The answer to this very request was lost.
  for (const [id] of repeated ? state.running : []) {
    const task = state.tasks.get(id);
    if (task?.poll === poll) return assignmentOf(turn, task);
  }
  if (inFlight(state) >= limits.maxInFlight || state.paused.get("executor")) return undefined;
  for (const [id] of state.waiting) {
    const task = state.tasks.get(id);
    if (task?.executor !== executor || isOverdue(turn, task)) continue;
    const asking = task.messages.at(-1)?.from === "agent";
    turn.change(task, {
      state: asking ? "input-required" : "working",
      run: task.run + 1,
      poll,
      resumable,
      leaseUntil: after(time, limits.lease),
    });
    return assignmentOf(turn, state.tasks.get(id) as Task);
  }
  return undefined;
}

export function renew(turn: Turn, id: string, run: number): void {
  const task = turn.state.tasks.get(id);
  if (task?.run !== run || !turn.state.running.get(id)) return;
  // Renewals are events, and a person may take all day. The answer brings the short lease back.
  const leaseMs = turn.limits.lease * (task.state === "input-required" ? 20 : 1);
  turn.change(task, { leaseUntil: after(turn.time, leaseMs) });
}

/** A pause also stops the tasks in hand: whoever pulls the brake means what the agent is doing now. */
export function brake(
  turn: Turn,
  { pause, by, why }: { pause: boolean; by: string; why?: string },
): void {
  if (pause === Boolean(turn.state.paused.get("executor"))) return;
  turn.add({ type: pause ? executorPaused : executorResumed, actor: by, data: { why } });
  for (const [id] of pause ? [...turn.state.running] : []) {
    const text = `Stopped, because ${by} has paused the agent.`;
    turn.end(turn.state.tasks.get(id) as Task, "canceled", "supervisor", { text });
  }
}

function isOverdue({ time, limits, state }: Turn, task: Task): boolean {
  return !state.paused.get("executor") && elapsedMs(task.since, time) >= limits.firstEventGrace;
}

/** Whatever an executor does or fails to do, each task comes to an end. */
export function supervise(turn: Turn, { leasesAreFair }: { leasesAreFair: boolean }): void {
  const { state, limits, time } = turn;
  for (const [id] of [...state.running, ...state.waiting]) {
    const task = state.tasks.get(id);
    if (!task || turn.facts.length >= maxFactsPerTick) return;
    const fail = (text: string) => turn.end(task, "failed", "supervisor", { text });
    const inStateMs = elapsedMs(task.since, time);
    if (task.state === "submitted") {
      if (!isOverdue(turn, task)) continue;
      const text = "No executor took this up in time. Please ask again.";
      turn.end(task, "failed", task.run === 0 ? "gateway-never-started" : "supervisor", { text });
    } else if (leasesAreFair && (task.leaseUntil ?? "") <= time) {
      // Another gateway can carry on for one that died. A worker must have said that it can.
      if ((task.executor.startsWith("bus:") && !task.resumable) || task.run >= maxRuns)
        fail("The executor died before it had finished.");
      else turn.change(task, { state: "submitted" });
    } else if (task.state === "input-required") {
      if (inStateMs >= limits.answerWithin)
        turn.end(task, "canceled", "supervisor", {
          text: "Stopped, because the question went unanswered.",
        });
    } else if (inStateMs >= limits.deadline) {
      fail(`Stopped, because it ran for over ${limits.deadline / 1000} s.`);
    } else if (task.unsaid && isProgressDue(turn, task)) {
      turn.change(task, { unsaid: "" });
      turn.say(task, "progress", { text: task.unsaid });
    }
  }
}
