import type { AuditStream } from "../../schemas/audit-streams.ts";
import type { Report, Run, Standing, Status, Tracked } from "../../schemas/audits.ts";
import type {
  CollectorManifest,
  Finding,
  FindingsDocument,
  Identity,
} from "../../schemas/findings.ts";
import { clip } from "../runtime/clip.ts";
import { coverageOf, gapsOf, missedDeclarations } from "./coverage.ts";
import { checkFixes, type Degraded, type Tree } from "./fixes.ts";
import { bareCluster, distinctId, exactKey, findingId, idScheme, slugOf } from "./identity.ts";
import { redactEvidence } from "./redact.ts";
import { isOpen } from "./state.ts";
import { clipLines, limits } from "./text.ts";
import { beyondCollector, Witness } from "./witness.ts";

export interface Evidence {
  stream: AuditStream;
  run: Omit<Run, "expires_at">;
  at: string;
  document: FindingsDocument;
  files: ReadonlyMap<string, string>;
  manifest?: CollectorManifest;
  tree?: Tree;
  previous: { findings: readonly Tracked[]; at?: string; retired?: readonly string[] };
}

export interface Assessment {
  report: Report;
  /** Every finding that is open or has ended. One that has not changed is the same object. */
  findings: Tracked[];
  fixes: Map<string, string>;
  warnings: string[];
}

const stillFlagged = "the collector flags it, and the report leaves it out";

type Judged = ReturnType<Witness["judge"]>;

/** Redacted and then clipped, once for each text: a check says much the same of every workload. */
function textKeeper() {
  const redacted = new Map<string, string>();
  return (text: string, max: number) =>
    clip(redacted.getOrInsertComputed(text, redactEvidence), max);
}

/** The finding as the log keeps it. */
function keptOf(finding: Judged, keep: ReturnType<typeof textKeeper>, degraded?: Degraded) {
  const { check, cluster, namespace, object, severity, evidence, recommendation } = finding;
  const { kind, path, note } = degraded
    ? { kind: "manual" as const, path: undefined, note: degraded.note }
    : finding.remediation;
  return {
    check,
    cluster,
    namespace: namespace || undefined,
    object,
    severity,
    title: keep(finding.title, limits.title),
    impact: keep(finding.impact, limits.prose),
    evidence: {
      command: keep(evidence.command, limits.note),
      excerpt: evidence.excerpt && clipLines(keep(evidence.excerpt, limits.note)),
    },
    recommendation: {
      action: keep(recommendation.action, limits.prose),
      rationale: keep(recommendation.rationale, limits.prose),
      risk: keep(recommendation.risk, limits.prose),
    },
    remediation: { kind, path, note: note && keep(note, limits.note) },
    verdict: finding.verdict,
    collector_severity: finding.collector_severity,
    unlisted: degraded?.unlisted,
  };
}

/** An object keeps the id that it has, so that a namesake's coming or going resolves nothing. */
function withIds<T extends Identity>(current: T[], previous: readonly Tracked[]): Map<string, T> {
  const known = new Map(previous.map((finding) => [exactKey(finding), finding.id]));
  const named = new Map<string, T>();
  const fresh = current.filter((finding) => {
    const id = known.get(exactKey(finding));
    return !id || !named.set(id, finding);
  });
  for (const finding of fresh) {
    const id = findingId(finding);
    named.set(named.has(id) ? distinctId(finding) : id, finding);
  }
  return named;
}

/** Says what has become of a finding that the document no longer has. */
function fateTeller({ stream, document, previous }: Evidence, partial: boolean, witness?: Witness) {
  const declared = new Map(document.declared?.map((one) => [findingId(one), one.declaration]));
  const reasons = new Map(document.resolved_because?.map((one) => [findingId(one), one.reason]));
  const scope = new Map(document.scope.clusters.map((one) => [slugOf(one.name), one]));
  return ({ id, ...finding }: Tracked): [Standing, string] => {
    const { check, cluster } = finding;
    const declaration = declared.get(id);
    if (declaration) return ["declared", `${declaration.repo} declares it in ${declaration.path}`];
    if (!stream.checks.includes(check)) return ["retired", "its check is off the roster"];
    if (previous.retired?.some((name) => name === cluster || name === bareCluster(cluster)))
      return ["retired", "its cluster was retired"];
    if (partial) return ["unchecked", "the run did not see the whole fleet"];
    const read = scope.get(slugOf(cluster));
    const reason =
      reasons.get(id) ??
      (witness?.commandFor(finding) && "the collector no longer finds it") ??
      read?.checks_not_applicable?.find((excused) => excused.check === check)?.reason;
    if (reason) return [reason === beyondCollector ? "held" : "resolved", reason];
    return ["held", read ? "it vanished without an explanation" : "its cluster is not in scope"];
  };
}

function statusOf(open: Tracked[], partial: boolean): Status {
  if (partial) return "PARTIAL";
  if (open.some(({ standing }) => standing === "seen")) return "OPEN";
  return open.length > 0 ? "HELD" : "CLEAN";
}

function allGaps({ document, stream, run }: Evidence, witness?: Witness): string[] {
  const gaps = gapsOf(document, stream);
  for (const name of witness?.omitted ?? []) gaps.push(`${name} is left out of the report`);
  if (stream.declarable.length > 0 && missedDeclarations(document, run.repository))
    gaps.push(`${run.repository} was not searched, so what it could declare is withheld`);
  return gaps;
}

/** What is reported, and what the collector flags although it is neither reported nor declared. */
function presentFindings({ document, stream, run }: Evidence, witness?: Witness) {
  const withheld = missedDeclarations(document, run.repository) ? stream.declarable : [];
  const counts = ({ check }: Finding) => !withheld.includes(check) && stream.checks.includes(check);
  const reported = document.findings.filter(counts).map((one) => witness?.judge(one) ?? one);
  for (const entry of document.declared ?? []) witness?.claim(entry);
  return { reported, unreported: new Set(witness?.unreported().filter(counts)) };
}

/** Pure: where each finding stands after this run. */
export function assess(evidence: Evidence): Assessment {
  const { run, at, document, manifest, previous } = evidence;
  const witness = manifest && new Witness(manifest, document);
  const gaps = allGaps(evidence, witness);
  const { reported, unreported } = presentFindings(evidence, witness);
  const { sound, degraded } = checkFixes(reported, evidence.files, evidence.tree);
  const keep = textKeeper();
  const findings = new Map(previous.findings.map((finding) => [finding.id, finding]));
  const track = (next: Omit<Tracked, "since" | "first_seen">) => {
    const before = findings.get(next.id);
    const since = before?.standing === next.standing ? before.since : at;
    const first_seen = before && isOpen(before) ? before.first_seen : at;
    const finding = { ...next, since, first_seen };
    if (!before || JSON.stringify(before) !== JSON.stringify(finding))
      findings.set(next.id, finding);
  };
  const present = withIds<Judged>([...reported, ...unreported], previous.findings);
  for (const [id, finding] of present) {
    const kept = keptOf(finding, keep, degraded.get(finding.remediation.path ?? ""));
    const before = findings.get(id);
    const known = before && isOpen(before) ? { ...before, last_seen: undefined } : { id, ...kept };
    if (unreported.has(finding)) track({ ...known, standing: "held", why: stillFlagged });
    else track({ id, ...kept, standing: "seen" });
  }
  const fateOf = fateTeller(evidence, gaps.length > 0, witness);
  for (const finding of previous.findings) {
    if (!isOpen(finding) || present.has(finding.id)) continue;
    const [standing, why] = fateOf(finding);
    if (standing === "unchecked" && finding.standing === "held") continue;
    const last_seen = finding.last_seen ?? previous.at;
    track({ ...finding, standing, why: keep(why, limits.name), last_seen });
  }
  const open = [...findings.values()].filter(isOpen);
  const counts = { critical: 0, major: 0, minor: 0 };
  for (const { severity } of open) counts[severity]++;
  const { started_at, repository, commit } = run;
  const report = {
    ...{ run: run.run, started_at, at, repository, commit, scheme: idScheme },
    ...{ status: statusOf(open, gaps.length > 0), counts, ...coverageOf(document, gaps) },
  };
  const warnings = [...degraded.values()].slice(0, 20).map(({ note }) => note);
  return { report, findings: [...findings.values()], fixes: sound, warnings };
}
