import {
  fromUser,
  isTerminal,
  isUnattended,
  maxMessageLength,
  maxResultLength,
  type Report,
} from "../../schemas/chat.ts";
import { type Reaction, readStructured } from "../../schemas/structured.ts";
import { elapsedMs } from "../../schemas/time.ts";
import { submit } from "./messages.ts";
import type { Task } from "./state.ts";
import type { Turn, Words } from "./turn.ts";

const maxProgressLength = 300;

function cut(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 20)} … (cut short)` : text;
}

/** A report counts only from the executor and the run that have the task, and before its end. */
export function takeReport(turn: Turn, id: string, executor: string, report: Report): void {
  const task = turn.state.tasks.get(report.task);
  if (!task || !turn.state.running.get(task.task)) return;
  if (task.executor !== executor || task.run !== report.run) return;
  const { layout, mark, invalid } = readStructured(report.structured);
  const text = report.text ?? "";
  // A layout needs text beside it, for wherever it cannot be shown.
  const words: Words = {
    text,
    layout: text ? layout : undefined,
    invalid: invalid || (layout && !text) ? true : undefined,
  };
  const settled: Reaction | undefined = mark?.settle === "done" ? "" : mark?.settle;
  // Where nobody can answer, the question is the answer.
  const state =
    report.state === "input-required" && isUnattended(task.platform) ? "completed" : report.state;
  if (isTerminal(state)) {
    turn.end(task, state, "executor", { ...words, text: cut(text, maxResultLength) }, settled);
    askAgain(turn, task, report.heard);
  } else if (report.state === "input-required") {
    if (task.messages.some((message) => message.id === id)) return;
    const question = cut(text || "The agent needs your answer.", maxMessageLength);
    // If the user has spoken since, that is taken as the answer.
    const answered = report.heard !== undefined && fromUser(task).length > report.heard;
    const message = { id, from: "agent" as const, text: question };
    turn.change(task, {
      state: answered ? undefined : "input-required",
      status: question,
      message,
      unsaid: "",
      resume: report.resume,
    });
    turn.say(task, "question", { ...words, text: question });
    if (!answered) turn.react(task, "blocked");
  } else {
    progress(turn, task, words, report.resume);
    const reaction = settled ?? mark?.ask;
    if (reaction !== undefined) turn.react(task, reaction);
  }
}

/** A message that came too late for the task to hear is not lost: it starts the next. */
function askAgain(turn: Turn, task: Task, heard: number | undefined): void {
  const unheard = heard === undefined ? [] : fromUser(task).slice(Math.max(1, heard));
  const [first] = unheard;
  if (!first) return;
  const { conversation, platform, grants, context, identity } = task;
  const text = cut(unheard.map((message) => message.text).join("\n"), maxMessageLength);
  submit(turn, first.id, identity, {
    conversation,
    address: { platform },
    grants,
    text,
    a2a: { context },
  });
}

/** At most one is shown in each interval. Of those in between, the last waits its turn. */
function progress(turn: Turn, task: Task, words: Words, resume: string | undefined): void {
  const status = cut(words.text, maxProgressLength);
  const news = status !== "" && status !== task.status && task.state === "working";
  if (!news && (resume ?? task.resume) === task.resume) return;
  const due = news && isProgressDue(turn, task);
  turn.change(task, news ? { status, resume, unsaid: due ? "" : status } : { resume });
  if (due) turn.say(task, "progress", { ...words, text: status });
}

export function isProgressDue({ time, limits }: Turn, { saidAt }: Task): boolean {
  return saidAt === undefined || elapsedMs(saidAt, time) >= limits.progressEvery;
}
