import type { Report, Tracked } from "../../schemas/audits.ts";
import { findingDetail, placeOf, remediationOf } from "./finding-text.ts";
import { type Board, blockerOf, type Group, inLedgerOrder, stateOf } from "./groups.ts";
import { digestOf } from "./identity.ts";
import { findingsBlock, idsMarker } from "./markers.ts";
import type { Sweep } from "./promotion.ts";
import type { Held, Progress } from "./situation.ts";
import { lastResolved } from "./state.ts";
import {
  cell,
  count,
  limits,
  listed,
  paragraphs,
  plainLine,
  prose,
  row,
  tableHead,
} from "./text.ts";

// Nothing here depends on the time or the run, so that an unchanged fleet gives an unchanged body.

/** Of GitHub's 65,536. */
const budget = 60_000;
const maxAllIdsLength = 12_000;
const maxHeldIds = 40;
/** For headings, and the line that counts what was left out. */
const reserve = 600;

export interface LedgerView extends Pick<Held, "stream" | "report" | "findings"> {
  board: Board;
  sweep: Sweep;
  refused: Progress["refused"];
  /** The thread is too long for its commands to be read. */
  deaf: boolean;
}

export function ledgerTitle(name: string, { counts, gaps }: Report): string {
  const total = counts.critical + counts.major + counts.minor;
  const tally =
    total === 0 && gaps.total > 0
      ? `coverage incomplete (${gaps.total} gaps, 0 findings)`
      : `${total} findings (${counts.critical} critical)`;
  return `[audit] ${plainLine(name, 150)} — ${tally}`;
}

export function gapList({ gaps }: Report): string {
  const room = { rows: 60, characters: 4000 };
  return listed(gaps.first, room, (gap) => `- ${prose(gap, 600)}`, gaps.total);
}

function section(heading: string, items: { length: number }, ...parts: string[]) {
  return items.length > 0 && paragraphs(`### ${heading}`, ...parts);
}

function opening({ stream, report, deaf }: LedgerView): string {
  const { counts, clusters } = report;
  const scope = listed(
    clusters.first,
    { rows: 60, characters: 7000 },
    ({ name, location, project, checks }) => row(cell(name), cell(location), cell(project), checks),
    clusters.total,
  );
  return paragraphs(
    `**${prose(stream.name)}**: ${counts.critical} critical, ${counts.major} major and ${counts.minor} minor, from ${count(clusters.total, "cluster")}.`,
    "Each run rewrites this issue. With write access, comment `/remediate <finding-id>` or `/remediate all` to have fixes proposed.",
    deaf &&
      "⚠ This thread is too long to be read, so commands go unanswered and the issue is not closed. Close it, and the next run opens another.",
    `### Scope\n\n${tableHead("Cluster", "Location", "Project", "Checks")}\n${scope}`,
    section(
      "Coverage gaps",
      report.gaps.first,
      "Nothing is resolved until a run has none.",
      gapList(report),
    ),
  );
}

function groupList(groups: Group[], note: (group: Group) => string = () => ""): string {
  const lines = groups.flatMap((group) => group.findings.map(({ id }) => ({ id, group })));
  const room = { rows: 20, characters: 2500 };
  return listed(lines, room, ({ id, group }) => `- \`${id}\`${note(group)}`);
}

/** A table of findings that have no detail of their own. */
export function briefTable(
  findings: readonly Tracked[],
  { board, report }: Pick<LedgerView, "board" | "report">,
  room = { rows: 50, characters: 5000 },
): string {
  const lineOf = (finding: Tracked) => {
    const pull = board.claimOn(finding);
    const state = `${stateOf(finding, pull, report)}${pull ? ` (#${pull.number})` : ""}`;
    return row(finding.severity, `\`${finding.id}\``, state, cell(finding.why ?? finding.title));
  };
  const lines = listed(findings, room, lineOf);
  return `${tableHead("Severity", "Finding", "State", "Note")}\n${lines}`;
}

function closing(view: LedgerView): string {
  const { board, sweep, refused, report } = view;
  const failed = [...board.groups.values()].filter(({ branch }) => refused.has(branch));
  const resolved = inLedgerOrder(lastResolved(view.findings));
  const { declared } = report;
  return paragraphs(
    section(
      "Held open",
      board.carried,
      "The last run did not report these, and did not show that they are fixed.",
      briefTable(board.carried, view, { rows: 200, characters: 8000 }),
    ),
    section("Awaiting an explicit request", sweep.awaiting, groupList(sweep.awaiting)),
    section(
      "Below the floor for automatic pull requests",
      sweep.belowFloor,
      groupList(sweep.belowFloor),
    ),
    section(
      "Pull requests that could not be opened",
      failed,
      groupList(failed, ({ branch }) => `: ${prose(refused.get(branch) ?? "", limits.name)}`),
    ),
    section(
      "Declared to be intended",
      declared.first,
      listed(
        declared.first,
        { rows: 50, characters: 4000 },
        ({ id, where }) => `- \`${id}\`: ${cell(where)}`,
        declared.total,
      ),
    ),
    section("Last resolved", resolved, briefTable(resolved, view)),
  );
}

function appendix({ commands }: Report): string {
  if (commands.length === 0) return "";
  const rows = commands.map((one) => row(cell(one.cluster), one.check, prose(one.command)));
  const table = [tableHead("Cluster", "Check", "Command"), ...rows].join("\n");
  return paragraphs("<details><summary>Checks that ran</summary>", table, "</details>");
}

/** A finding's row, and the two forms of what the row links to. */
function entryOf(finding: Tracked, { board, report }: LedgerView) {
  const { id, severity, title } = finding;
  const name = `f-${digestOf(id, 10)}`;
  const anchor = `<a id="${name}"></a>`;
  const pull = board.claimOn(finding);
  const blocker = blockerOf(board.groupOf(finding));
  const fix =
    (pull && `Pull request: #${pull.number}`) ??
    (blocker && `No pull request opens by itself, because of #${blocker.number} on the same file.`);
  const link = `[${cell(title).replaceAll("]", "\\]")}](#user-content-${name})`;
  return {
    id,
    row: row(severity, link, cell(placeOf(finding)), stateOf(finding, pull, report)),
    brief: `- ${anchor}\`${id}\`: ${remediationOf(finding)}${fix ? `. ${fix}` : ""}`,
    whole: () => findingDetail(finding, anchor, fix),
  };
}

/** As many findings as fit, in one line each, and then as many of those as fit in whole. */
function fitFindings(view: LedgerView, room: number) {
  const entries: ReturnType<typeof entryOf>[] = [];
  const details: string[] = [];
  let left = room;
  for (const finding of view.board.seen) {
    const entry = entryOf(finding, view);
    const detail = entries.length === 0 ? entry.whole() : entry.brief;
    const cost = entry.row.length + detail.length + entry.id.length + 6;
    if (cost > left && entries.length > 0) break;
    left -= cost;
    entries.push(entry);
    details.push(detail);
  }
  for (const [index, entry] of entries.entries()) {
    const whole = entry.whole();
    left -= whole.length - (details[index]?.length ?? 0);
    if (left < 0) break;
    details[index] = whole;
  }
  return { entries, details, left: entries.length < view.board.seen.length ? -1 : left };
}

function leftOut(findings: readonly Tracked[]): string {
  const tally = (severity: string) => findings.filter((one) => one.severity === severity).length;
  return `…and ${findings.length} more (${tally("critical")} critical, ${tally("major")} major, ${tally("minor")} minor), which the \`findings\` view lists.`;
}

export function ledgerBody(view: LedgerView): string {
  const { seen, carried } = view.board;
  const [before, after] = [opening(view), closing(view)];
  const heldIds = carried.slice(0, maxHeldIds).map(({ id }) => id);
  const held = heldIds.length > 0 ? idsMarker("audit-held-ids", heldIds) : "";
  const room = budget - reserve - before.length - after.length - held.length;
  let fit = fitFindings(view, room);
  let all = "";
  if (fit.entries.length < seen.length || carried.length > maxHeldIds) {
    const ids = [...seen, ...carried].slice(0, maxAllIdsLength).map(({ id }) => id);
    const marker = idsMarker("audit-findings-all", ids);
    // The first finding needs its room before anything that is hidden does.
    if (marker.length <= Math.min(maxAllIdsLength, room - 18_000)) all = marker;
    fit = fitFindings(view, room - all.length);
  }
  const { entries, details, left } = fit;
  const table = [
    tableHead("Severity", "Finding", "Where", "State"),
    ...entries.map((one) => one.row),
  ];
  const checks = appendix(view.report);
  return paragraphs(
    before,
    section("Findings", entries, table.join("\n")),
    entries.length < seen.length && leftOut(seen.slice(entries.length)),
    section("Details", entries, details.join("\n\n")),
    after,
    checks.length <= left && checks,
    [findingsBlock(entries.map(({ id }) => id)), all, held].filter(Boolean).join("\n"),
  );
}
