import type { FixRequest } from "../../schemas/audits.ts";
import type { SeenComment } from "../../schemas/vcs.ts";
import { type Asked, parseCommand } from "./commands.ts";
import type { Board } from "./groups.ts";
import { markerValues } from "./markers.ts";
import { type Answer, answerLine } from "./requests.ts";
import type { Forge, Thread } from "./situation.ts";
import { listed, paragraphs } from "./text.ts";

const maxHintedIds = 10;
const maxTargets = 500;

export interface Unanswered {
  comment: SeenComment;
  asked: Asked;
}

/** Only the markers in our own comments count, so that nobody can silence another's request. */
export function unanswered(thread: Thread | undefined): Unanswered[] {
  if (!thread?.complete) return [];
  const ours = thread.comments.filter(({ own }) => own);
  const answered = new Set(
    ours.flatMap(({ body }) =>
      ["audit-acked", "audit-refused"].flatMap((name) => markerValues(body, name)),
    ),
  );
  return thread.comments.flatMap((comment) => {
    if (comment.author.bot || answered.has(comment.node_id)) return [];
    // With a personal token its owner's comments are ours too, but they have no marker.
    if (comment.own && comment.body.includes("<!-- audit-")) return [];
    const asked = parseCommand(comment.body);
    return asked ? [{ comment, asked }] : [];
  });
}

/** A reply's body, or the request that the reply must await. Neither while access is unknown. */
export type Reading = { issue: number; comment: SeenComment } & (
  | { refusal: string }
  | { request: FixRequest }
  | { waiting: true }
);

function syntaxHelp(mistake: string, board: Board): string {
  const ids = board.seen.filter(({ remediation }) => remediation.path).map(({ id }) => id);
  return paragraphs(
    `Nothing was done: ${mistake}. Write \`/remediate <finding-id>\` or \`/remediate all\` on a line of its own.`,
    ids.length > 0 ? "These ids would work:" : "No finding has a manifest fix at present.",
    listed(ids, { rows: maxHintedIds, characters: 2000 }, (id) => `- \`${id}\``),
  );
}

function readingOf({ comment, asked }: Unanswered, thread: Thread, forge: Forge, board: Board) {
  const write = forge.writers.get(comment.author.login);
  if (write === "no")
    return { refusal: "Nothing was done: `/remediate` needs write access to this repository." };
  if (write !== "yes") return { waiting: true as const };
  if (thread !== forge.ledger) {
    const instead = forge.ledger ? ` Ask on #${forge.ledger.issue.number}.` : "";
    return { refusal: `Nothing was done: this is no longer the audit's ledger.${instead}` };
  }
  if ("mistake" in asked) {
    const mistake =
      asked.mistake === "no-target" ? "the command has no target" : "the command is mid-sentence";
    return { refusal: syntaxHelp(mistake, board) };
  }
  if (asked.targets.length > maxTargets)
    return { refusal: syntaxHelp(`a command may have ${maxTargets} targets`, board) };
  const { node_id: id, created_at: at } = comment;
  return { request: { id, at, targets: asked.targets, by: "comment" as const } };
}

export function readings(forge: Forge, board: Board): Reading[] {
  return [forge.ledger, forge.former].flatMap((thread) =>
    thread
      ? unanswered(thread).map((one) => ({
          issue: thread.issue.number,
          comment: one.comment,
          ...readingOf(one, thread, forge, board),
        }))
      : [],
  );
}

export function acknowledgement(answers: Answer[]): string {
  return listed(answers, { rows: 500, characters: 58_000 }, (answer) => `- ${answerLine(answer)}`);
}
