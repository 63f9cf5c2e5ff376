import { type Command, Option } from "commander";
import type { CollectMode } from "../../schemas/audit-streams.ts";
import type { Outcome } from "../../schemas/audits.ts";
import type { Printed } from "../../services/audit/collector/routes.ts";
import { printOutcome } from "./audit-outcome.ts";
import { note, show, table } from "./output.ts";
import { type Common, clientCommand, connect } from "./program.ts";

/** As long as `fetch` waits for an answer. */
const timeoutMs = 300_000;

interface Options extends Common {
  audit: string;
  dryRun?: boolean;
  print?: boolean;
}

function findingsTable({ findings, scope }: Printed): string {
  if (findings.length === 0)
    return `No findings in ${scope.clusters.map(({ name }) => name).join(", ")}.`;
  const rows = findings.map((finding) => [
    finding.severity,
    finding.check,
    finding.cluster,
    finding.namespace,
    finding.object,
    finding.evidence.excerpt?.replaceAll("\n", "; "),
  ]);
  return table(["SEVERITY", "CHECK", "CLUSTER", "NAMESPACE", "OBJECT", "EVIDENCE"], rows);
}

async function collect(options: Options): Promise<void> {
  const path = `/v1/audits/${encodeURIComponent(options.audit)}/collect`;
  const call = <T>(mode: CollectMode) =>
    connect(options).call<T>({ method: "POST", path, body: { mode }, timeoutMs });
  if (!options.print)
    return printOutcome(await call<Outcome>(options.dryRun ? "dry-run" : "publish"), options);
  const printed = await call<Printed>("print");
  await show(options, printed, findingsTable);
  const { clusters, skipped = [] } = printed.scope;
  for (const { cluster, reason } of skipped) note(`partial: ${cluster} was skipped: ${reason}`);
  for (const { name, limitations } of clusters)
    if (limitations) note(`partial: ${name}: ${limitations}`);
}

export function collectCommand(audit: Command): void {
  clientCommand(audit, "collect", "audit the clusters with the built-in checks, and no model")
    .requiredOption("--audit <id>", "the stream: compliance-audit or obtainability-audit")
    .option("--dry-run", "print the ledger and what would be done, and change nothing")
    .addOption(new Option("--print", "print the findings, and change nothing").conflicts("dryRun"))
    .action(collect);
}
