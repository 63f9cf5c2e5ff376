import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { tsImport } from "tsx/esm/api";
import type { CollectMode } from "../../schemas/audit-streams.ts";
import type { Outcome } from "../../schemas/audits.ts";
import { packagePath } from "../../services/runtime/package.ts";
import { declarationsOf, objectsOf } from "./audited-fleet.ts";
import { ListingServer } from "./listing-server.ts";
import { Subject } from "./subject.ts";

const sizes = [1000, 10_000];

async function measure(subject: Subject, server: ListingServer, audit: string, mode: CollectMode) {
  server.requests.length = 0;
  const startMs = performance.now();
  const { counts, publication } = await subject.admin.call<Outcome>({
    method: "POST",
    path: `/v1/audits/${audit}/collect`,
    body: { mode },
    timeoutMs: 120_000,
  });
  const seconds = ((performance.now() - startMs) / 1000).toFixed(1);
  const findings = (counts.critical + counts.major + counts.minor).toLocaleString("en");
  const lists = `${new Set(server.requests).size} lists in ${server.requests.length} pages`;
  console.log(
    `  ${audit}, ${publication}: ${findings} findings in ${seconds} s from ${lists}; ` +
      `peak so far ${await subject.peakMiB()} MiB`,
  );
}

async function auditFleet(workloads: number): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "fleetlog-bench-"));
  const server = await ListingServer.start(objectsOf(workloads));
  const undo: (() => unknown)[] = [() => server.close(), () => rm(folder, { recursive: true })];
  try {
    const standIn = pathToFileURL(packagePath("test", "support", "github", "index.ts")).href;
    const { env } = await (await tsImport(standIn, import.meta.url)).startGithub(
      (step: () => unknown) => undo.push(step),
      { "acme/infra": declarationsOf(workloads) },
    );
    const kubeconfig = join(folder, "kubeconfig");
    await writeFile(kubeconfig, server.kubeconfig("prod"));
    console.log(`${workloads.toLocaleString("en")} Deployments of 3 pods, each declared in a file`);
    const run = async (subject: Subject) => {
      await measure(subject, server, "obtainability-audit", "dry-run");
      await measure(subject, server, "compliance-audit", "dry-run");
      await measure(subject, server, "obtainability-audit", "publish");
    };
    await Subject.use(run, [], { ...env, FLEETLOG_CLUSTERS: kubeconfig });
  } finally {
    for (const step of undo) await step();
  }
}

/** A dry run collects and plans. A whole run also logs the findings and writes to GitHub. */
export async function auditBench(): Promise<void> {
  for (const workloads of sizes) await auditFleet(workloads);
}
