import type { Report, Tracked } from "../../schemas/audits.ts";
import { severities } from "../../schemas/findings.ts";
import { hasLabel } from "../../schemas/repositories.ts";
import { compareText } from "./coverage.ts";
import { fixBranch, idScheme } from "./identity.ts";
import { staleLabel } from "./labels.ts";
import { readBlock } from "./markers.ts";
import type { Pull } from "./situation.ts";
import { isOpen } from "./state.ts";

/** The findings that one file fixes, and so one pull request. */
export interface Group {
  path: string;
  branch: string;
  /** Those that the last run saw, the most severe first. */
  findings: Tracked[];
  /** The latest on its branch, and the latest that names each of its findings. */
  pulls: Pull[];
}

export type Fate = "open" | "merged" | "withdrawn" | "refused";

/** Only a close of our own, with our label on it, leaves the way free for another proposal. */
export function fateOf(pull: Pull): Fate {
  if (pull.state !== "closed") return pull.state;
  return hasLabel(pull, staleLabel) && !pull.overruled ? "withdrawn" : "refused";
}

/** A run that began before a merge says nothing of what the merge did. */
export function mergedBefore(pull: Pull, report: Report): boolean {
  return pull.merged_at !== null && Date.parse(pull.merged_at) < Date.parse(report.started_at);
}

/** The most severe first. Within a severity the clusters take turns, so that none is crowded out. */
export function inLedgerOrder(findings: readonly Tracked[]): Tracked[] {
  const turns = new Map<string, number>();
  return findings
    .toSorted((one, other) => compareText(one.id, other.id))
    .map((finding) => {
      const key = `${finding.severity} ${finding.cluster}`;
      const turn = turns.get(key) ?? 0;
      turns.set(key, turn + 1);
      return { finding, rank: severities.indexOf(finding.severity), turn };
    })
    .sort((one, other) => one.rank - other.rank || one.turn - other.turn)
    .map(({ finding }) => finding);
}

/** The findings, joined with the pull requests that claim them. */
export class Board {
  readonly byId: ReadonlyMap<string, Tracked>;
  readonly seen: Tracked[];
  /** Open, although the last run did not report them. */
  readonly carried: Tracked[];
  /** By path, the most severe first. */
  readonly groups = new Map<string, Group>();
  /** The branches of all open findings. */
  readonly branches = new Set<string>();
  readonly #named = new Map<Pull, string[]>();
  readonly #naming = new Map<string, Pull>();
  readonly #onBranch = new Map<string, Pull>();

  constructor(audit: string, findings: readonly Tracked[], pulls: readonly Pull[]) {
    this.byId = new Map(findings.map((finding) => [finding.id, finding]));
    const open = inLedgerOrder(findings.filter(isOpen));
    this.seen = open.filter(({ standing }) => standing === "seen");
    this.carried = open.filter(({ standing }) => standing !== "seen");
    // The last one in wins: an open one, or else the last to be closed.
    const rank = ({ closed_at }: Pull) => Date.parse(closed_at ?? "9999");
    for (const pull of pulls.toSorted((a, b) => rank(a) - rank(b) || a.number - b.number)) {
      const block = readBlock(pull.body);
      const ids = block?.scheme === idScheme ? block.ids : [];
      this.#named.set(pull, ids);
      this.#onBranch.set(pull.branch, pull);
      for (const id of ids) this.#naming.set(id, pull);
    }
    for (const finding of open) this.#add(audit, finding);
  }

  #add(audit: string, finding: Tracked): void {
    const { path } = finding.remediation;
    if (!path) return;
    const branch = this.groups.get(path)?.branch ?? fixBranch(audit, path);
    this.branches.add(branch);
    if (finding.standing !== "seen") return;
    const group = this.groups.getOrInsert(path, { path, branch, findings: [], pulls: [] });
    group.findings.push(finding);
    for (const pull of [this.#onBranch.get(branch), this.#naming.get(finding.id)])
      if (pull && !group.pulls.includes(pull)) group.pulls.push(pull);
  }

  groupOf(finding: Tracked): Group | undefined {
    return finding.standing === "seen"
      ? this.groups.get(finding.remediation.path ?? "")
      : undefined;
  }

  /** The findings that its block names, as far as they are known. */
  namedBy(pull: Pull): Tracked[] {
    return (this.#named.get(pull) ?? []).flatMap((id) => this.byId.get(id) ?? []);
  }

  /** An open pull request claims its whole group. Any other claims only what it names. */
  claimOn(finding: Tracked): Pull | undefined {
    return pullThatIs("open", this.groupOf(finding)) ?? this.#naming.get(finding.id);
  }
}

export function pullThatIs(fate: Fate, group: Group | undefined): Pull | undefined {
  return group?.pulls.find((pull) => fateOf(pull) === fate);
}

/** The merged or refused pull request that stands in the way of an automatic one. */
export function blockerOf(group: Group | undefined): Pull | undefined {
  return pullThatIs("refused", group) ?? pullThatIs("merged", group);
}

/** One of the ledger's seven. */
export function stateOf(finding: Tracked, pull: Pull | undefined, report: Report): string {
  if (!isOpen(finding)) {
    const fixed =
      pull?.merged_at && Date.parse(pull.merged_at) + 1000 > Date.parse(finding.first_seen);
    return fixed ? "resolved (fix merged)" : "resolved";
  }
  if (!pull) return "open";
  const persists = finding.standing === "seen" && mergedBefore(pull, report);
  return {
    open: "fix proposed",
    merged: persists ? "⚠ fix merged, still reproduces" : "fix proposed",
    refused: "fix refused",
    withdrawn: "fix withdrawn, awaiting re-proposal",
  }[fateOf(pull)];
}
