import type { Memory, Report, Tracked } from "../../schemas/audits.ts";
import { later } from "../../schemas/time.ts";
import { type Board, inLedgerOrder } from "./groups.ts";
import { digestOf } from "./identity.ts";
import { briefTable, gapList, ledgerTitle } from "./ledger-text.ts";
import { markerValues } from "./markers.ts";
import type { Held, Thread } from "./situation.ts";
import { isOpen } from "./state.ts";
import { count, listed, paragraphs, plainLine } from "./text.ts";

const withholdings = {
  lost: "The log does not know what this issue last said",
  scheme: "The ids that this issue had were made by another scheme",
};

/** What differs from the report of the time `baseline`. */
function deltaOf(findings: readonly Tracked[], baseline: string) {
  const changed = inLedgerOrder(findings.filter(({ since }) => since > baseline));
  const known = changed.filter(({ first_seen }) => first_seen <= baseline);
  return {
    new: changed.filter((finding) => finding.first_seen > baseline && isOpen(finding)),
    resolved: known.filter(({ standing }) => standing === "resolved"),
    "held open": known.filter(({ standing }) => standing === "held"),
    "no longer audited": known.filter((one) => !isOpen(one) && one.standing !== "resolved"),
  };
}

function gapsDigest({ gaps }: Report): string | undefined {
  return gaps.total > 0 ? digestOf(JSON.stringify(gaps), 16) : undefined;
}

/** A ledger that was opened for this very report is no stranger, though a crash hid it from us. */
export function recalled({ report, memory }: Held, ledger: Thread | undefined): Memory | undefined {
  if (!ledger || !memory || ledger.issue.number === memory.issue) return memory;
  const { number: issue, url, body } = ledger.issue;
  const isOurs = markerValues(body, "audit-ledger").some((id) => id.startsWith(`${report.run}:`));
  return isOurs ? { repository: memory.repository, issue, url, at: report.at } : memory;
}

/** What will have been published. An open ledger that we have no record of means a lost memory. */
export function nextMemory({ report, memory }: Held, ledger: Thread | undefined): Memory {
  const { at, repository = "" } = report;
  const { number: issue = memory?.issue, url = memory?.url } = ledger?.issue ?? {};
  const earlier = memory?.withheld?.at === at ? memory.withheld : undefined;
  const withheld = issue === memory?.issue ? earlier : { at, why: "lost" as const };
  return { repository, issue, url, at, gaps: gapsDigest(report), withheld };
}

/** The one comment of a run, if it has anything to say. */
export function deltaComment(held: Held, board: Board, ledger: Thread, next: Memory) {
  const { report, memory, findings } = held;
  // A comment may have been posted just before a crash kept it from being remembered.
  const told = ledger.comments
    .flatMap(({ own, body }) => (own ? markerValues(body, "audit-delta") : []))
    .reduce(later, "");
  if (told >= report.at) return undefined;
  const delta = next.withheld ? {} : deltaOf(findings, later(told, memory?.at));
  const sections = Object.entries<Tracked[]>(delta)
    .filter(([, list]) => list.length > 0)
    .map(([name, list]) => `**${list.length} ${name}**\n\n${briefTable(list, { board, report })}`);
  const newGaps = next.gaps && (next.gaps !== memory?.gaps || memory?.issue !== next.issue);
  const text = paragraphs(
    next.withheld &&
      `${withholdings[next.withheld.why]}, so this run announces nothing as new or resolved.`,
    ...sections,
    newGaps &&
      `**This run was partial**, so it resolves nothing. It had ${count(report.gaps.total, "gap")}:\n\n${gapList(report)}`,
  );
  return text || undefined;
}

/** For an install with no GitOps repository. */
export function chatReport({ stream, report, findings }: Held, previousAt = ""): string {
  const delta = Object.entries(deltaOf(findings, previousAt))
    .filter(([, list]) => list.length > 0)
    .map(([name, list]) => `${list.length} ${name}`);
  const lineOf = ({ severity, title, id }: Tracked) =>
    `- ${severity}: ${plainLine(title, 150)} (${id})`;
  const room = { rows: 10, characters: 2000 };
  const { gaps } = report;
  return paragraphs(
    ledgerTitle(stream.name, report),
    `Since the last run: ${delta.join(", ") || "no change"}.`,
    listed(inLedgerOrder(findings.filter(isOpen)), room, lineOf),
    gaps.total > 0 && "The run was partial, so it resolves nothing:",
    listed(
      gaps.first,
      { rows: 3, characters: 700 },
      (gap) => `- ${plainLine(gap, 200)}`,
      gaps.total,
    ),
  );
}
