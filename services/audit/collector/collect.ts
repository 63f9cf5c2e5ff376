import pLimit from "p-limit";
import type { AuditStream } from "../../../schemas/audit-streams.ts";
import { FleetlogError } from "../../../schemas/errors.ts";
import type { CollectorManifest, FindingsDocument, FixFile } from "../../../schemas/findings.ts";
import { discover, type Found } from "../../runtime/clusters.ts";
import { version } from "../../runtime/package.ts";
import { checks } from "./checks.ts";
import { Declarations, declarationSuffixes } from "./declarations.ts";
import { examineCluster, unread } from "./examine.ts";
import { type Declaring, reportOn, scopeOf } from "./report.ts";

/** Bounds the memory, since a cluster's objects are dropped once it has been judged. */
const clustersAtOnce = 3;

interface Fleet {
  sources: readonly string[];
  ownName: string;
}

/** The GitOps repository at the audited commit. */
export interface Checkout {
  repository: string;
  commit: string;
  files(prefix: string, suffixes: string[]): AsyncIterable<{ path: string; content?: string }>;
}

export interface Collection {
  findings: FindingsDocument;
  files: FixFile[];
  manifest: CollectorManifest;
}

/** Without what gcloud and eksctl put before a cluster's own name in a context's. */
function ownNameOf({ name }: Found): string {
  return name.replace(/^gke_[^_]+_[^_]+_|^arn:aws[^/]*\//, "");
}

/** Two clusters of one name must not be given each other's fixes. */
function folderOf(found: Found, all: readonly Found[]): string {
  const isShared = all.some((other) => other !== found && ownNameOf(other) === ownNameOf(found));
  return `clusters/${isShared ? found.name : ownNameOf(found)}/`;
}

async function readFolder({ repository, files }: Checkout, folder: string): Promise<Declaring> {
  const declarations = await Declarations.read(files(folder, declarationSuffixes));
  return { repository, folder, declarations };
}

export function canCollect(stream: AuditStream): boolean {
  return stream.checks.some((slug) => checks.has(slug));
}

/** Reads the fleet and writes what a model would hand in, with the manifest that vouches for it. */
export async function collect(
  stream: AuditStream,
  { sources, ownName }: Fleet,
  signal: AbortSignal,
  checkout?: Checkout,
): Promise<Collection> {
  const started_at = new Date().toISOString();
  const { clusters, problems } = await discover(sources, ownName);
  const parts = await pLimit(clustersAtOnce).map(clusters, async (found) => {
    const [{ entry, flagged }, declaring] = await Promise.all([
      examineCluster(found, stream.checks, signal),
      checkout && readFolder(checkout, folderOf(found, clusters)),
    ]);
    return { found, entry, ...(await reportOn(stream, found.name, flagged, declaring)) };
  });
  const entries = [
    ...parts.map(({ entry }) => entry),
    ...Array.from(problems, ([file, problem]) =>
      unread(`kubeconfig ${file}`, "gate-failed", problem),
    ),
  ];
  const scope = {
    clusters: parts.flatMap(({ found, entry }) =>
      entry.outcome === "collected" ? scopeOf(found, entry) : [],
    ),
    skipped: entries.flatMap(({ name, outcome, error }) =>
      outcome === "collected" ? [] : { cluster: name, reason: error || outcome },
    ),
  };
  return {
    findings: {
      audit: stream.id,
      scope,
      findings: parts.flatMap(({ findings }) => findings),
      declared: parts.flatMap(({ declared }) => declared),
      declared_intent_searched: checkout && [`${checkout.repository}@${checkout.commit}`],
    },
    files: parts.flatMap(({ files }) => files),
    manifest: {
      version: 1,
      checks_revision: version,
      audit: stream.id,
      started_at,
      finished_at: new Date().toISOString(),
      clusters: entries,
    },
  };
}

export function assertSomethingRead({ findings: { scope } }: Collection): void {
  if (scope.clusters.length > 0) return;
  const reasons = scope.skipped?.map(({ cluster, reason }) => `${cluster}: ${reason}`).join("; ");
  throw new FleetlogError(
    "SERVICE_UNAVAILABLE",
    `no cluster could be read (${reasons || "none found"})`,
  );
}
