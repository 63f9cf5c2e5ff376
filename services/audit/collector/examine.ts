import { hash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf } from "../../../schemas/errors.ts";
import type { Candidate, CollectedCluster } from "../../../schemas/findings.ts";
import type { Found } from "../../runtime/clusters.ts";
import { Cluster, inCluster, KubernetesError } from "../../runtime/kubernetes.ts";
import { beyondCollector } from "../witness.ts";
import type { Check, Hit } from "./check.ts";
import { checks, googleChecks } from "./checks.ts";
import { type Listing, listCluster } from "./listing.ts";
import { View } from "./view.ts";

/** A hit, with the manifest's entry for it. */
export interface Flagged extends Hit {
  check: Check;
  candidate: Candidate & { command: string };
}

/** RBAC allows almost anything in a name, and people paste these commands into a shell. */
function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function kubectlGet({ source, context = "" }: Found, words: readonly string[]): string {
  const where = source === inCluster ? [] : ["--context", context];
  return ["kubectl", "get", ...words, ...where].map(quoted).join(" ");
}

export function unread(
  name: string,
  outcome: CollectedCluster["outcome"],
  error?: string,
): CollectedCluster {
  const nothing = { commands: [], checks_not_applicable: [], checks_unevaluated: [] };
  return { name, outcome, error, ...nothing, candidates: [] };
}

function flag(slug: string, check: Check, hit: Hit, found: Found): Flagged {
  const { kind, metadata } = hit.object;
  const candidate = {
    check: slug,
    namespace: kind === "Namespace" ? metadata.name : metadata.namespace || undefined,
    object: `${kind}/${metadata.name}`,
    severity: hit.severity,
    excerpt: hit.excerpt,
    impact: check.impact,
    command: kubectlGet(found, hit.proof),
    needs_triage: hit.triage,
  };
  return { ...hit, check, candidate };
}

/** Records why a check of the roster is not evaluated. */
function excuse(slug: string, { groups, failures }: Listing, entry: CollectedCluster): void {
  const google = googleChecks.get(slug);
  if (google) {
    const reason = groups.has(google.group)
      ? beyondCollector
      : `it is about ${google.product}, and the cluster does not serve ${google.group}`;
    entry.checks_not_applicable.push({ check: slug, reason });
    return;
  }
  const refused = checks.get(slug)?.needs.find((resource) => failures.has(resource));
  const reason = refused
    ? `${refused} could not be listed: ${failures.get(refused)}`
    : "the collector has no such check; give the stream to an executor, or list it under `without`";
  entry.checks_unevaluated.push({ check: slug, reason });
}

async function judge(found: Found, roster: readonly string[], listing: Listing) {
  const [entry, view] = [unread(found.name, "collected"), new View(listing.lists)];
  const flagged: Flagged[][] = [];
  for (const slug of roster) {
    const check = checks.get(slug);
    if (!check || check.needs.some((resource) => listing.failures.has(resource))) {
      excuse(slug, listing, entry);
      continue;
    }
    // Requests are served by the same thread.
    await nextTurn();
    const startMs = performance.now();
    const hits = check.run(view).map((hit) => flag(slug, check, hit, found));
    flagged.push(hits);
    const evidence = hits.map(({ candidate: one }) => [one.namespace, one.object, one.excerpt]);
    entry.commands.push({
      check: slug,
      command: kubectlGet(found, [check.needs.join(","), "--all-namespaces"]),
      rc: 0,
      duration_s: Math.round(performance.now() - startMs) / 1000,
      output_sha256: hash("sha256", JSON.stringify(evidence)),
    });
  }
  const all = flagged.flat();
  return { entry: { ...entry, candidates: all.map(({ candidate }) => candidate) }, flagged: all };
}

/** Evaluates a roster on one cluster. What cannot be read is said in the entry, and not thrown. */
export async function examineCluster(
  found: Found,
  roster: readonly string[],
  signal: AbortSignal,
): Promise<{ entry: CollectedCluster; flagged: Flagged[] }> {
  const wanted = new Set(roster.flatMap((slug) => checks.get(slug)?.needs ?? []));
  let listing: Listing;
  try {
    listing = await listCluster(new Cluster(found.source, found.context), wanted, signal);
  } catch (error) {
    signal.throwIfAborted();
    const isRefused = error instanceof KubernetesError && error.status < 500;
    const outcome = isRefused ? "gate-failed" : "unreachable";
    return { entry: unread(found.name, outcome, messageOf(error)), flagged: [] };
  }
  return judge(found, roster, listing);
}
