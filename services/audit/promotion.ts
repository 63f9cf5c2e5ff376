import type { Tracked } from "../../schemas/audits.ts";
import { type Board, blockerOf, type Group, pullThatIs } from "./groups.ts";
import { markerValues } from "./markers.ts";
import { type Forge, type Held, maxRefusals, type Progress } from "./situation.ts";

const maxPromotionsPerRun = 5;

/** Their fixes only add something, and so are safe to propose with nobody asking. */
const additiveChecks = ["no-pdb", "unbound-sa-automount", "ccc-no-ondemand-floor"];

function isAboveFloor({ severity, check, collector_severity }: Tracked): boolean {
  if (severity === "critical") return true;
  const agreed = collector_severity === "critical" || collector_severity === "major";
  return severity === "major" && additiveChecks.includes(check) && agreed;
}

/** The file holds every finding's fix, so one that needs a person's decision holds back all. */
function isConfirmed({ findings }: Group): boolean {
  return findings.every(({ verdict }) => verdict === undefined || verdict === "confirmed");
}

export interface Sweep {
  promoted: Group[];
  /** Over the cap, not confirmed by the collector, or with automatic promotion off. */
  awaiting: Group[];
  belowFloor: Group[];
}

/** Sorts the groups that have no pull request and that nobody has asked for. */
export function sweep(
  { report, settings }: Held,
  board: Board,
  { pulls }: Forge,
  { refused }: Progress,
  requested: ReadonlyMap<Group, unknown>,
): Sweep {
  // Counted on GitHub, so that neither a crash nor a second look gives a run five more.
  const opened = pulls.filter(({ body }) => markerValues(body, "audit-run").includes(report.run));
  const mayPromote = settings.autoPromote && refused.size < maxRefusals;
  const room = mayPromote ? maxPromotionsPerRun - opened.length : 0;
  const sorted: Sweep = { promoted: [], awaiting: [], belowFloor: [] };
  for (const group of board.groups.values()) {
    if (pullThatIs("open", group) || blockerOf(group)) continue;
    if (requested.has(group) || refused.has(group.branch)) continue;
    if (!group.findings.some(isAboveFloor)) sorted.belowFloor.push(group);
    else if (isConfirmed(group) && sorted.promoted.length < room) sorted.promoted.push(group);
    else sorted.awaiting.push(group);
  }
  return sorted;
}
