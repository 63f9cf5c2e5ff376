import type { TerminalState } from "../../../schemas/chat.ts";
import type { Ask } from "../../../schemas/reviews.ts";
import { code, prose } from "../markup.ts";

/** GitHub takes 65,536 characters. */
const maxAnswerLength = 60_000;

/** How a task ended. */
export interface Outcome {
  task: string;
  state: TerminalState;
  text: string;
}

const failures: Record<TerminalState, string> = {
  completed: "",
  failed: "**The task failed.** ",
  canceled: "**The task was stopped.** ",
  rejected: "**The task was declined.** ",
};

/** Measured after it is made inert, which can lengthen it several times. */
function fitted(text: string): string {
  let shown = prose(text);
  for (let keep = maxAnswerLength; shown.length > maxAnswerLength; keep *= 0.9) {
    const kept = prose(text.slice(0, keep).replace(/\p{Cs}$/u, ""));
    shown = `${kept}\n\n(Cut here. The whole answer is in fleetlog's log.)`;
  }
  return shown;
}

const anchors = {
  conversation: "issuecomment-",
  inline: "discussion_r",
  review: "pullrequestreview-",
};

/** It also keeps a comment of ours from ever beginning with a trigger. */
function replyingTo({ login, comment }: Ask): string {
  return `In reply to [${code(login)}](#${comment ? anchors[comment.kind] + comment.id : ""}).`;
}

/** `commits` are those that the task sent up and GitHub lists in the pull request. */
export function answerComment(ask: Ask, { state, text }: Outcome, commits: readonly string[]) {
  const effect = commits.length > 0 ? `Pushed ${commits.join(", ")}.` : "No commit was pushed.";
  return `${replyingTo(ask)} ${failures[state]}${effect}\n\n${fitted(text)}`;
}

export function refusalComment(ask: Ask): string {
  return `${replyingTo(ask)} Only people with write access to this repository can ask the agent.`;
}

export function claimComment({ login }: Ask): string {
  return `The agent is investigating this for ${code(login)}. It will report here.`;
}

export const stalledComment =
  "This has been in progress with no activity for over two hours, so it needs a person.";

/** Only a task that completed, and says so in its last line, resolves an issue. */
export function reportOf({ state, text }: Outcome): { body: string; resolved: boolean } {
  const lines = text.trimEnd().split("\n");
  const word = /^[\s*_`]{0,9}(RESOLVED|ESCALATE)[\s*_`.]{0,9}$/.exec(lines.at(-1) ?? "")?.[1];
  const resolved = state === "completed" && word === "RESOLVED";
  const verdict = resolved ? "The agent found nothing left to do." : "This needs a person.";
  const report = fitted(lines.slice(0, word ? -1 : undefined).join("\n"));
  return { body: `${failures[state]}${verdict}\n\n${report}`, resolved };
}
