import { z } from "zod";
import type { AuditStream } from "../../schemas/audit-streams.ts";
import { parseBounded, parseOrThrow, Refused } from "../../schemas/errors.ts";
import { AuditedCluster, FindingsDocument, type Identity } from "../../schemas/findings.ts";
import { bareCluster, exactKey, findingId } from "./identity.ts";

const maxErrors = 1000;

type Complain = (path: string, message: string) => void;

/** The entries that are well formed, so that one bad entry does not hide the faults of the rest. */
function wellFormed<T>(list: unknown, schema: z.ZodType<T>): [number, T][] {
  if (!Array.isArray(list)) return [];
  return list.flatMap((entry, index): [number, T][] => {
    return z.validate(schema, entry) ? [[index, parseOrThrow(schema, entry)]] : [];
  });
}

const Named = z.object({
  check: z.string(),
  cluster: z.string().max(1000),
  namespace: z.string().max(1000).optional().catch(undefined),
  object: z.string().max(1000),
});
const Checks = z.array(z.object({ check: z.string() })).catch([]);
const Scoped = z.object({
  name: AuditedCluster.shape.name,
  limitations: z.unknown().optional(),
  checks_run: Checks,
  checks_not_applicable: Checks,
});
const Parts = z.looseObject({ scope: z.looseObject({}).catch({}) }).catch({ scope: {} });

/** The roster is not named: a model that is told it would claim to have run all of it. */
const offRoster = "not a check of this audit";

function checkCoverage(
  path: string,
  cluster: z.infer<typeof Scoped>,
  stream: AuditStream,
  complain: Complain,
): void {
  const seen = new Map<string, string>();
  for (const list of ["checks_run", "checks_not_applicable"] as const) {
    for (const [index, { check }] of cluster[list].entries()) {
      const here = `${path}.${list}[${index}]`;
      if (!stream.checks.includes(check)) complain(`${here}.check`, offRoster);
      else if (seen.has(check)) complain(`${here}.check`, `already listed at ${seen.get(check)}`);
      else seen.set(check, here);
    }
  }
  if (cluster.checks_run.length === 0 && !cluster.limitations && seen.size < stream.checks.length)
    complain(`${path}.checks_run`, "is empty, so limitations must say why");
}

function checkScope(scope: Record<string, unknown>, stream: AuditStream, complain: Complain) {
  const read = new Set<string>();
  for (const [index, cluster] of wellFormed(scope.clusters, Scoped)) {
    const path = `scope.clusters[${index}]`;
    if (read.has(cluster.name)) complain(`${path}.name`, "is listed twice");
    read.add(cluster.name);
    checkCoverage(path, cluster, stream, complain);
  }
  const skipped = new Set<string>();
  for (const [index, { cluster }] of wellFormed(scope.skipped, Named.pick({ cluster: true }))) {
    const path = `scope.skipped[${index}].cluster`;
    if (read.has(cluster)) complain(path, "is also in scope.clusters");
    else if (skipped.has(cluster)) complain(path, "is listed twice");
    skipped.add(cluster);
  }
  return { read, skipped };
}

function checkRules(input: unknown, stream: AuditStream, exact: boolean, complain: Complain): void {
  const parts = Parts.parse(input) as z.infer<typeof Parts>;
  if (typeof parts.audit === "string" && parts.audit !== stream.id)
    complain("audit", `expected ${stream.id}, the audit that is being finished`);
  const { read, skipped } = checkScope(parts.scope, stream, complain);
  const qualified = new Map([...read, ...skipped].map((name) => [bareCluster(name), name]));
  const keyOf: (entry: Identity) => string = exact ? exactKey : findingId;
  const places = new Map<string, string>();
  for (const list of ["findings", "declared", "resolved_because"] as const) {
    for (const [index, entry] of wellFormed(parts[list], Named)) {
      const { check, cluster } = entry;
      const path = `${list}[${index}]`;
      if (skipped.has(cluster)) complain(`${path}.cluster`, "is in scope.skipped");
      else if (!read.has(cluster) && qualified.has(cluster))
        complain(`${path}.cluster`, `give the whole name, ${qualified.get(cluster)}`);
      else if (!read.has(cluster) && list === "resolved_because")
        complain(`${path}.cluster`, "is not in scope.clusters");
      if (!stream.checks.includes(check)) {
        complain(`${path}.check`, offRoster);
        continue;
      }
      if (list === "declared" && !stream.declarable.includes(check))
        complain(`${path}.check`, "cannot be declared to be intended");
      const key = keyOf(entry);
      const first = places.get(key);
      if (first) complain(path, `has the same check, cluster, namespace and object as ${first}`);
      else places.set(key, path);
    }
  }
}

/**
 * Throws `INVALID_FINDINGS` with every fault. With `exact`, which is for the collector's own
 * document, names that differ only in case or punctuation are different objects.
 */
export function validFindings(input: unknown, stream: AuditStream, exact = false) {
  const errors: string[] = [];
  let total = 0;
  const complain: Complain = (path, message) => {
    if (total++ < maxErrors) errors.push(`${path || "the document"}: ${message}`);
  };
  const { data, error } = parseBounded(FindingsDocument, input, {
    error: (issue) => (issue.input === undefined ? "required" : undefined),
  });
  for (const { path, message } of error?.issues ?? []) complain(z.core.toDotPath(path), message);
  checkRules(input, stream, exact, complain);
  if (data && total === 0) return data;
  const more = total > maxErrors ? [`and ${total - maxErrors} more`] : [];
  const message = ["nothing was published; correct these and finish again", ...errors, ...more];
  throw new Refused({ error: "INVALID_FINDINGS", message: message.join("\n  "), errors });
}
