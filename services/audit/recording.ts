import { type AuditFact, findingChanged, fixChanged, type Tracked } from "../../schemas/audits.ts";
import { workloadOf } from "../runtime/workloads.ts";
import type { Assessment } from "./assess.ts";
import { bareCluster } from "./identity.ts";

/** Leaves room in a commit of 1 MiB for the envelopes, with the longest origin. */
const maxPartBytes = 900 * 1024;
const envelopeBytes = 1200;

/** As events about the same workload have them, and short enough for an index. */
function placeOf({ cluster, namespace, object }: Tracked) {
  const [kind = "", name = ""] = object.split("/");
  const isWorkload = namespace && kind !== "Namespace";
  return {
    cluster: bareCluster(cluster).slice(0, 253),
    namespace: namespace?.slice(0, 253),
    workload: isWorkload ? workloadOf(kind, name.slice(0, 253)) : undefined,
  };
}

/** The events that make the log's findings and fixes those of the assessment. */
export function* changesOf(
  audit: string,
  { report: { at }, findings, fixes }: Assessment,
  before: { findings: readonly Tracked[]; fixes: ReadonlyMap<string, string> },
): Generator<AuditFact> {
  const unchanged = new Set(before.findings);
  for (const finding of findings)
    if (!unchanged.has(finding))
      yield { type: findingChanged, ...placeOf(finding), data: { audit, at, finding } };
  for (const path of new Set([...fixes.keys(), ...before.fixes.keys()])) {
    const content = fixes.get(path);
    if (content !== before.fixes.get(path))
      yield { type: fixChanged, data: { audit, at, path, content: content ?? null } };
  }
}

/** In parts that each fit in a commit. */
export function* inParts(facts: Iterable<AuditFact>): Generator<AuditFact[]> {
  let part: AuditFact[] = [];
  let bytes = 0;
  for (const fact of facts) {
    const size = Buffer.byteLength(JSON.stringify(fact)) + envelopeBytes;
    if (bytes + size > maxPartBytes && part.length > 0) {
      yield part;
      [part, bytes] = [[], 0];
    }
    part.push(fact);
    bytes += size;
  }
  if (part.length > 0) yield part;
}
