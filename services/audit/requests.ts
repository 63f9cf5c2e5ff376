import type { FixRequest, Report, Tracked } from "../../schemas/audits.ts";
import { type Board, fateOf, type Group, mergedBefore, pullThatIs } from "./groups.ts";
import { markerValues } from "./markers.ts";
import { maxRefusals, type Progress, type Pull } from "./situation.ts";
import { limits, prose } from "./text.ts";

/** What becomes of one target. With a group, a pull request has yet to be opened for it. */
export interface Answer {
  target: string;
  text: string;
  group?: Group;
}

/** Why no pull request can carry a fix for this id, if none can. */
export function whyNotPromotable(finding: Tracked | undefined): string | undefined {
  if (!finding) return "is not a finding of this audit";
  if (finding.standing !== "seen") return `was not reported by the last run (${finding.why})`;
  const { kind, note } = finding.remediation;
  if (kind === "manifest") return undefined;
  const why = `has a ${kind} remediation: its fix is a command to run or a step to take, not a file to merge, so no pull request can carry it`;
  return note ? `${why}. ${note}` : why;
}

function isLater(request: FixRequest, pull: Pull): boolean {
  return Date.parse(request.at) > Date.parse(pull.closed_at ?? pull.updated_at);
}

/** What stands between a request and a new pull request for this group. */
function obstacle(request: FixRequest, group: Group, named: boolean, report: Report) {
  const own = group.pulls.find(({ body }) =>
    markerValues(body, "audit-request").includes(request.id),
  );
  if (own) return `opened ${own.url}`;
  const open = pullThatIs("open", group);
  if (open) return `already open, with its labels re-asserted and its diff untouched: ${open.url}`;
  for (const pull of group.pulls) {
    const fate = fateOf(pull);
    if (fate === "refused" && !(named && request.by === "comment" && isLater(request, pull)))
      return `superseded: a person closed ${pull.url}. Only a later comment on the ledger that names the finding proposes it again`;
    if (fate === "merged" && !(mergedBefore(pull, report) && isLater(request, pull)))
      return `${pull.url} has been merged; the next run will show whether that fixed it`;
  }
  return undefined;
}

/** Pure: a line for each target, where `all` is every finding with a manifest fix. */
export function answersTo(
  request: FixRequest,
  board: Board,
  report: Report,
  { refused }: Progress,
): Answer[] {
  const named = new Set(request.targets);
  const all = named.delete("all") ? board.seen.filter((one) => one.remediation.path) : undefined;
  if (all?.length === 0 && named.size === 0)
    return [{ target: "all", text: "no finding has a manifest fix" }];
  const targets = new Set([...named, ...(all ?? []).map(({ id }) => id)]);
  const namedGroups = new Set([...named].map((id) => board.byId.get(id)?.remediation.path));
  return Array.from(targets, (target) => {
    const finding = board.byId.get(target);
    const group = finding && board.groupOf(finding);
    if (!group) return { target, text: prose(whyNotPromotable(finding) ?? "", limits.note) };
    const text = obstacle(request, group, namedGroups.has(group.path), report);
    if (text) return { target, text };
    const refusal = refused.get(group.branch);
    if (refusal) return { target, text: `could not be opened: ${prose(refusal, limits.name)}` };
    if (refused.size >= maxRefusals)
      return { target, text: "not tried, since too many others could not be opened" };
    return { target, group, text: "queued for a retry; the ledger will link its pull request" };
  });
}

export function answerLine({ target, text }: Answer): string {
  return `${/^[\w.-]{1,100}$/.test(target) ? `\`${target}\`` : prose(target, limits.cell)}: ${text}`;
}
