import type { FixRequest, Memory, Tracked } from "../../schemas/audits.ts";
import { severities } from "../../schemas/findings.ts";
import type { SeenIssue } from "../../schemas/vcs.ts";
import type { Action, LedgerAction, OpenLedger, OpenPull, PullAction } from "./actions.ts";
import { deltaComment, nextMemory } from "./delta.ts";
import { Board, type Group, mergedBefore } from "./groups.ts";
import { labelChange, labelsOf, remediationLabel } from "./labels.ts";
import { ledgerBody, ledgerTitle } from "./ledger-text.ts";
import { sweep } from "./promotion.ts";
import { persistsComment, pullText, staleComment } from "./pull-text.ts";
import { acknowledgement, type Reading, readings } from "./replies.ts";
import { type Answer, answersTo } from "./requests.ts";
import { type Forge, type Held, noProgress, type Pull } from "./situation.ts";
import { isOpen } from "./state.ts";

/** Of the pull requests that are wanted, as many as one plan writes out. */
const maxOpenings = 100;

/** Three stages. What a stage does changes the text of the next, so plan again after each. */
export interface Plan {
  title: string;
  body: string;
  openLedger?: OpenLedger;
  pulls: PullAction[];
  ledger: LedgerAction[];
  /** What is so once all of it has been done. */
  memory: Memory;
  /** By request. */
  answers: Map<string, Answer[]>;
  /** A command waits until GitHub says whether its author may write. */
  waiting: boolean;
}

function pullLabels({ stream, settings }: Held, findings: readonly Tracked[]): string[] {
  const severity = severities.find((name) => findings.some((one) => one.severity === name));
  return [...labelsOf(stream.id, settings.scope, severity), remediationLabel];
}

/** Whether there is proof that nothing is left for this open pull request to fix. */
function isStale(pull: Pull, board: Board, { report }: Held, withheld: boolean): boolean {
  const named = board.namedBy(pull);
  if (pull.overruled) return false;
  if (named.some(({ standing }) => standing === "declared")) return true;
  if (withheld || report.status === "PARTIAL" || board.branches.has(pull.branch)) return false;
  if (named.length === 0) return report.status === "CLEAN";
  // What is left of its findings has its fix on another branch.
  return named.every((finding) => !isOpen(finding) || board.groupOf(finding));
}

function upkeep(held: Held, board: Board, pulls: Pull[], withheld: boolean): PullAction[] {
  const groups = new Map([...board.groups.values()].map((group) => [group.branch, group]));
  return pulls.flatMap((pull): PullAction[] => {
    const { number } = pull;
    if (!pull.own) return [];
    if (pull.state === "open" && isStale(pull, board, held, withheld)) {
      const body = staleComment(
        board.namedBy(pull).filter((one) => !isOpen(one) || !groups.has(pull.branch)),
      );
      return [
        {
          do: "close-pull",
          pull,
          comment: { number, body, marker: `audit-stale-closed:${number}` },
        },
      ];
    }
    if (pull.state === "open") {
      const findings = groups.get(pull.branch)?.findings ?? board.namedBy(pull);
      const change = findings.length > 0 && labelChange(pull, pullLabels(held, findings));
      return change ? [{ do: "label-pull", pull, change }] : [];
    }
    const persisting = pull.told ? [] : stillReproducing(pull, board, held);
    if (!persisting[0]) return [];
    const marker = `audit-persists:${persisting[0].id}`;
    return [
      { do: "warn-pull", pull, comment: { number, body: persistsComment(persisting), marker } },
    ];
  });
}

export function stillReproducing(pull: Pull, board: Board, { report }: Held): Tracked[] {
  if (!mergedBefore(pull, report)) return [];
  return board
    .namedBy(pull)
    .filter((one) => one.standing === "seen" && board.claimOn(one) === pull);
}

function opening(held: Held, group: Group, issue: number, requests: string[]): OpenPull {
  const { branch, path, findings } = group;
  const labels = pullLabels(held, findings);
  return { do: "open-pull", branch, path, labels, ...pullText(held, group, issue, requests) };
}

function replyTo(reading: Reading, answers: Plan["answers"]): LedgerAction[] {
  if ("waiting" in reading) return [];
  const { issue: number, comment } = reading;
  const to = comment.author.login;
  if ("refusal" in reading) {
    const marker = `audit-refused:${comment.node_id}`;
    return [{ do: "answer", to, comment: { number, body: reading.refusal, marker } }];
  }
  const lines = answers.get(comment.node_id) ?? [];
  const reply = { number, body: acknowledgement(lines), marker: `audit-acked:${comment.node_id}` };
  const queued = lines.some(({ group }) => group) ? reading.request : undefined;
  return [{ do: "answer", to, comment: reply, queued }];
}

/** The broker marks an issue that it opens, and GitHub may change its line ends. */
function comparable(body: string): string {
  return body
    .replaceAll("\r\n", "\n")
    .replace(/<!-- audit-ledger:\S+ -->/, "")
    .trim();
}

function update(issue: SeenIssue, { title, body, labels }: OpenLedger): LedgerAction[] {
  const change = {
    ...(issue.title !== title && { title }),
    ...(comparable(issue.body) !== body && { body }),
    ...labelChange(issue, labels),
  };
  if (Object.keys(change).length === 0) return [];
  return [{ do: "update-ledger", number: issue.number, change }];
}

function answerAll(requests: FixRequest[], answer: (request: FixRequest) => Answer[]) {
  const unique = new Map(requests.map((request) => [request.id, request]));
  const answers = new Map(Array.from(unique, ([id, request]) => [id, answer(request)]));
  const requested = new Map<Group, Set<string>>();
  for (const [id, lines] of answers)
    for (const { group } of lines) if (group) requested.getOrInsert(group, new Set()).add(id);
  return { answers, requested };
}

/** Pure: what would make GitHub agree with the log. */
export function plan(held: Held, forge: Forge, progress = noProgress): Plan {
  const { stream, settings, report, findings } = held;
  const { ledger } = forge;
  const board = new Board(stream.id, findings, forge.pulls);
  const memory = nextMemory(held, ledger);
  const read = readings(forge, board);
  const { answers, requested } = answerAll(
    [...held.requests, ...read.flatMap((one) => ("request" in one ? [one.request] : []))],
    (request) => answersTo(request, board, report, progress),
  );
  const swept = sweep(held, board, forge, progress, requested);
  const title = ledgerTitle(stream.name, report);
  const deaf = ledger?.complete === false;
  const body = ledgerBody({ ...held, board, sweep: swept, refused: progress.refused, deaf });
  const severity = severities.find((name) => report.counts[name] > 0);
  const wanted: OpenLedger = {
    do: "open-ledger",
    title,
    body,
    labels: labelsOf(stream.id, settings.scope, severity),
  };
  const issue = ledger?.issue.number ?? 0;
  const pulls = [
    ...upkeep(held, board, forge.pulls, Boolean(memory.withheld)),
    ...[...requested.keys(), ...swept.promoted]
      .slice(0, maxOpenings)
      .map((group) => opening(held, group, issue, [...(requested.get(group) ?? [])])),
  ];
  const waiting = read.some((one) => "waiting" in one);
  const replies = read.flatMap((one) => replyTo(one, answers));
  const common = { title, body, pulls, memory, answers, waiting };
  const clean = report.status === "CLEAN";
  if (!ledger) return { ...common, openLedger: clean ? undefined : wanted, ledger: replies };
  const actions = [...replies, ...update(ledger.issue, wanted)];
  const delta = deltaComment(held, board, ledger, memory);
  const marker = `audit-delta:${report.at}`;
  if (delta) actions.push({ do: "comment", comment: { number: issue, body: delta, marker } });
  if (clean && !memory.withheld && !deaf && !waiting && !progress.deferring) {
    const body =
      "The audit saw the whole fleet and found nothing. Later findings open a new issue.";
    actions.push({
      do: "close-ledger",
      number: issue,
      comment: { number: issue, body, marker: "audit-clean-closed" },
    });
  }
  return { ...common, ledger: actions };
}

export function actionsOf({ openLedger, pulls, ledger }: Plan): Action[] {
  return [...(openLedger ? [openLedger] : []), ...pulls, ...ledger];
}
