import type { Tracked } from "../../schemas/audits.ts";
import type {
  Candidate,
  CollectedCluster,
  CollectorManifest,
  Finding,
  FindingsDocument,
  Identity,
} from "../../schemas/findings.ts";
import { bareCluster, exactKey, findingId, slugOf } from "./identity.ts";

/** Why the collector leaves a check out. It is no gap in the run, and it resolves no finding. */
export const beyondCollector = "it needs Google's APIs, which the collector does not call";

type Flagged = Candidate & { cluster: string };

/** What the collector saw, in the document's names for the clusters. */
export class Witness {
  /** The clusters that the collector knows and the document does not mention. */
  readonly omitted: string[] = [];
  /** By the cluster's slug, which is all that an id gives, and then by check. */
  readonly #commands = new Map<string, Map<string, string>>();
  readonly #unclaimed = new Map<string, Flagged>();
  #byId?: Map<string, Flagged>;

  constructor(manifest: CollectorManifest, { scope }: FindingsDocument) {
    const skipped = new Set(scope.skipped?.map(({ cluster }) => cluster));
    const names = [...scope.clusters.map(({ name }) => name), ...skipped];
    const named = new Map<string, string | undefined>();
    // Two clusters with one bare name: the collector's could be either.
    for (const name of names) {
      const bare = bareCluster(name);
      named.set(bare, named.has(bare) ? undefined : name);
    }
    for (const name of names) named.set(name, name);
    for (const entry of manifest.clusters) {
      if (entry.outcome === "out-of-scope") continue;
      const cluster = named.get(entry.name);
      if (!cluster) this.omitted.push(entry.name);
      else if (entry.outcome === "collected" && !skipped.has(cluster)) this.#add(cluster, entry);
    }
  }

  #add(cluster: string, { commands, candidates, checks_unevaluated }: CollectedCluster): void {
    const evaluated = new Map(commands.map(({ check, command }) => [check, command]));
    for (const { check } of [...commands.filter(({ rc }) => rc !== 0), ...checks_unevaluated])
      evaluated.delete(check);
    this.#commands.set(slugOf(cluster), evaluated);
    for (const candidate of candidates) {
      const flagged = { ...candidate, cluster };
      this.#unclaimed.set(exactKey(flagged), flagged);
    }
  }

  /** The command with which the collector evaluated this check on this cluster, if it did. */
  commandFor({ check, cluster }: Identity): string | undefined {
    return this.#commands.get(slugOf(cluster))?.get(check);
  }

  /** Takes the matching candidate out of those that are `unreported`. */
  claim(identity: Identity): Flagged | undefined {
    let flagged = this.#unclaimed.get(exactKey(identity));
    if (!flagged) {
      this.#byId ??= new Map([...this.#unclaimed.values()].map((one) => [findingId(one), one]));
      flagged = this.#byId.get(findingId(identity));
    }
    return flagged && this.#unclaimed.delete(exactKey(flagged)) ? flagged : undefined;
  }

  /** The finding with the collector's verdict, and its evidence in place of the model's. */
  judge(finding: Finding): Finding & Pick<Tracked, "verdict" | "collector_severity"> {
    const flagged = this.claim(finding);
    if (!flagged)
      return { ...finding, verdict: this.commandFor(finding) ? "contradicted" : "unconfirmed" };
    return {
      ...finding,
      evidence: {
        command: flagged.command ?? finding.evidence.command,
        excerpt: flagged.excerpt,
      },
      verdict: flagged.needs_triage ? "needs-triage" : "confirmed",
      collector_severity: flagged.severity,
    };
  }

  /** What the collector flags and nothing has claimed, as findings. */
  unreported(): Finding[] {
    return Array.from(this.#unclaimed.values(), (flagged) => ({
      ...bareFinding(flagged, flagged.severity),
      impact: flagged.impact,
      evidence: {
        command: flagged.command ?? this.commandFor(flagged) ?? "",
        excerpt: flagged.excerpt,
      },
    }));
  }
}

/** A finding of which little more is known than what it is about. */
export function bareFinding(identity: Identity, severity: Finding["severity"]): Finding {
  const { check, cluster, namespace, object } = identity;
  return {
    ...{ check, cluster, namespace, object, severity },
    title: `${check} on ${object}`,
    impact: "",
    evidence: { command: "" },
    recommendation: { action: "", rationale: "", risk: "" },
    remediation: { kind: "manual" },
  };
}
