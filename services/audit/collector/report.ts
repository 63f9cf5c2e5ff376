import { setImmediate as nextTurn } from "node:timers/promises";
import type { AuditStream } from "../../../schemas/audit-streams.ts";
import type {
  AuditedCluster,
  CollectedCluster,
  Declared,
  Finding,
  FixFile,
} from "../../../schemas/findings.ts";
import type { Found } from "../../runtime/clusters.ts";
import { type Declarations, intentKey } from "./declarations.ts";
import type { Flagged } from "./examine.ts";
import { Fixes, type Remedy } from "./fixes.ts";

/** A cluster's part of a repository. */
export interface Declaring {
  repository: string;
  folder: string;
  declarations: Declarations;
}

export function scopeOf(found: Found, entry: CollectedCluster): AuditedCluster {
  const gaps = Array.from(
    Map.groupBy(entry.checks_unevaluated, ({ reason }) => reason),
    ([reason, excused]) => `${excused.map(({ check }) => check).join(", ")}: ${reason}`,
  );
  return {
    name: entry.name,
    project: found.project || "-",
    location: found.location || "-",
    limitations: gaps.length > 0 ? `Not evaluated. ${gaps.join(". ")}.` : undefined,
    checks_run: entry.commands.map(({ check, command }) => ({ check, command })),
    checks_not_applicable: entry.checks_not_applicable,
  };
}

function identityOf(cluster: string, { check, candidate }: Flagged) {
  const { namespace, object } = candidate;
  return { check: candidate.check, cluster, namespace, object, title: `${object} ${check.title}` };
}

function findingOf(cluster: string, flagged: Flagged, { path, note, triage }: Remedy): Finding {
  const { impact, action, rationale, risk } = flagged.check;
  const { severity, command, excerpt } = flagged.candidate;
  const notes = [triage && `A person must decide: ${triage}.`, note].filter(Boolean);
  return {
    ...identityOf(cluster, flagged),
    severity,
    impact,
    evidence: { command, excerpt },
    recommendation: { action, rationale, risk },
    remediation: { kind: path ? "manifest" : "manual", path, note: notes.join(" ") || undefined },
  };
}

/** One cluster's findings and fixes. It also tells each candidate what the repository adds. */
export async function reportOn(
  { declarable }: AuditStream,
  cluster: string,
  flagged: readonly Flagged[],
  declaring?: Declaring,
): Promise<{ findings: Finding[]; declared: Declared[]; files: FixFile[] }> {
  const [findings, declared]: [Finding[], Declared[]] = [[], []];
  const fixes = declaring && new Fixes(declaring.declarations, declaring.folder, flagged);
  for (const [index, one] of flagged.entries()) {
    // Requests are served by the same thread.
    if (index % 200 === 0) await nextTurn();
    const { candidate } = one;
    const { path, intended } = declaring?.declarations.of(one.object) ?? {};
    if (path) candidate.declaration = { path };
    const isIntended = declarable.includes(candidate.check) && intended?.includes(candidate.check);
    if (declaring && path && isIntended) {
      const excerpt = `${intentKey}: ${candidate.check}`;
      const declaration = { repo: declaring.repository, path, excerpt };
      declared.push({ ...identityOf(cluster, one), declaration });
      continue;
    }
    const remedy = fixes?.remedy(one);
    const triage = remedy?.triage ?? one.triage;
    candidate.needs_triage = triage;
    findings.push(findingOf(cluster, one, { ...remedy, triage }));
  }
  return { findings, declared, files: fixes?.files ?? [] };
}
