import type { AuditStream } from "../../schemas/audit-streams.ts";
import type { Report, Sample } from "../../schemas/audits.ts";
import type { AuditedCluster, FindingsDocument } from "../../schemas/findings.ts";
import { sameName } from "../../schemas/repositories.ts";
import { clip } from "../runtime/clip.ts";
import { findingId } from "./identity.ts";
import { redactEvidence } from "./redact.ts";
import { count, limits } from "./text.ts";

const maxSampled = 60;
const maxCommandCharacters = 40_000;

const kept = (text: string, max = limits.name) => clip(redactEvidence(text), max);

function sampleOf<From, To>(items: readonly From[], map: (item: From) => To): Sample<To> {
  return { first: items.slice(0, maxSampled).map(map), total: items.length };
}

/** Whether the document says that it looked for declarations, and not in the GitOps repository. */
export function missedDeclarations(document: FindingsDocument, repository?: string): boolean {
  const searched = document.declared_intent_searched;
  if (!searched || !repository) return false;
  return !searched.some((entry) => sameName(entry.split("@")[0] ?? "", repository));
}

function gapsIn(cluster: AuditedCluster, stream: AuditStream): string[] {
  const covered = [...cluster.checks_run, ...(cluster.checks_not_applicable ?? [])];
  const missing = stream.checks.filter((slug) => !covered.some(({ check }) => check === slug));
  return [
    ...(cluster.limitations ? [`${cluster.name}: ${cluster.limitations}`] : []),
    ...(missing.length > 0
      ? [`${cluster.name}: ${count(missing.length, "check")} did not run (${missing.join(", ")})`]
      : []),
  ];
}

/** Any gap makes the run partial. */
export function gapsOf(document: FindingsDocument, stream: AuditStream): string[] {
  const { clusters, skipped = [] } = document.scope;
  return [
    ...skipped.map(({ cluster, reason }) => `${cluster} was skipped: ${reason}`),
    ...clusters.flatMap((cluster) => gapsIn(cluster, stream)),
  ];
}

const byText = <T>(items: readonly T[], textOf: (item: T) => string) =>
  items.toSorted((one, other) => compareText(textOf(one), textOf(other)));

export function compareText(one: string, other: string): number {
  return one < other ? -1 : Number(one > other);
}

/** As much of the scope as a ledger can show, in an order that the document's does not change. */
export function coverageOf(
  document: FindingsDocument,
  gaps: string[],
): Pick<Report, "clusters" | "commands" | "gaps" | "declared"> {
  const clusters = byText(document.scope.clusters, ({ name }) => name);
  const commands = clusters.flatMap(({ name, checks_run }) =>
    byText(checks_run, ({ check }) => check).map(({ check, command }) => ({
      cluster: kept(name),
      check,
      command: kept(command, limits.note),
    })),
  );
  const declared = (document.declared ?? []).map((entry) => ({ id: findingId(entry), ...entry }));
  return {
    clusters: sampleOf(clusters, (cluster) => ({
      name: kept(cluster.name),
      location: kept(cluster.location),
      project: kept(cluster.project),
      checks: `${cluster.checks_run.length} run, ${cluster.checks_not_applicable?.length ?? 0} not applicable`,
    })),
    commands: JSON.stringify(commands).length > maxCommandCharacters ? [] : commands,
    gaps: sampleOf(gaps.toSorted(), (gap) => kept(gap, 600)),
    declared: sampleOf(
      byText(declared, ({ id }) => id),
      ({ id, declaration }) => ({ id, where: kept(`${declaration.repo} ${declaration.path}`) }),
    ),
  };
}
