import type { Command } from "commander";
import type { AuditList, Outcome, Remediated, Run } from "../../schemas/audits.ts";
import { ApiError } from "../client/client.ts";
import { collectCommand } from "./audit-collect.ts";
import { notePublication, printOutcome } from "./audit-outcome.ts";
import { inert, show, table } from "./output.ts";
import { type Common, clientCommand, connect, several, wholeNumber } from "./program.ts";

/** A large fleet is read again by the collector before its findings are taken. */
const timeoutMs = 300_000;
/** For a findings file that is refused, so that a script can tell it from an outage. */
const badFileExit = 2;

interface Options extends Common {
  audit: string;
  dryRun?: boolean;
  wait?: number;
}

function post<T>(options: Options, verb: string, body: object = {}): Promise<T> {
  const path = `/v1/audits/${encodeURIComponent(options.audit)}/${verb}`;
  return connect(options).call<T>({ method: "POST", path, body, timeoutMs });
}

const mannerOf = ({ dryRun, wait }: Options) => ({ dry_run: dryRun, wait_seconds: wait });

async function finish(
  options: Options & { findingsFile: string; workspace: string; run?: string },
) {
  const { readFindings, readFixes } = await import("./audit-files.ts");
  const blameFile = (error: unknown): never => {
    if (!(error instanceof ApiError) || error.code === "INVALID_FINDINGS")
      process.exitCode = badFileExit;
    throw error;
  };
  const findings = await readFindings(options.findingsFile).catch(blameFile);
  const files = await readFixes(findings, options.workspace).catch(blameFile);
  const body = { findings, files, run: options.run, ...mannerOf(options) };
  await printOutcome(await post<Outcome>(options, "finish", body).catch(blameFile), options);
}

async function remediate(ids: string[], options: Options & { finding?: string[] }) {
  const findings = [...ids, ...(options.finding ?? [])];
  if (findings.length === 0) throw new Error("name a finding's id, or all");
  const done = await post<Remediated>(options, "remediate", { findings, ...mannerOf(options) });
  await show(options, done, ({ answers }) => inert(answers.join("\n")));
  notePublication(done);
}

function auditTable({ audits }: AuditList): string {
  const rows = audits.map(({ audit, cron, in_flight, last_run: last, url }) => [
    audit,
    cron,
    last?.at,
    [last?.status, last?.published === false && "unpublished", in_flight && "running"]
      .filter(Boolean)
      .join(", "),
    last?.counts.critical,
    last?.counts.major,
    last?.counts.minor,
    url,
  ]);
  return table(
    ["AUDIT", "CRON", "LAST RUN", "STATUS", "CRITICAL", "MAJOR", "MINOR", "LEDGER"],
    rows,
  );
}

function runText({ audit, run, expires_at, repository, commit }: Run): string {
  const against = repository ? `\nWrite fixes against ${repository} at ${commit}.` : "";
  return `Started run ${run} of ${audit}. Finish it by ${expires_at}.${against}`;
}

export function auditCommands(program: Command): void {
  const audit = program.command("audit").description("fleet audits, their ledgers and their fixes");
  const command = (name: string, description: string) =>
    clientCommand(audit, name, description).requiredOption("--audit <id>", "the stream");
  const publishing = (name: string, description: string) =>
    command(name, description)
      .option("--dry-run", "say what would be done, and change nothing")
      .option("--wait <seconds>", "for GitHub to be written (default: 25)", wholeNumber);

  clientCommand(audit, "list", "the streams and their last runs").action(async (options) =>
    show(options, await connect(options).call<AuditList>({ path: "/v1/audits" }), auditTable),
  );
  command("start", "start a run").action(async (options) =>
    show(options, await post<Run>(options, "start"), runText),
  );
  publishing("finish", "hand in a run's findings, and publish them")
    .requiredOption("--findings-file <file>", "findings.json; - is standard input")
    .option(
      "--workspace <folder>",
      "where the fix files are, by their paths in the repository",
      ".",
    )
    .option("--run <id>", "fail unless this is the run in flight")
    .action(finish);
  collectCommand(audit);
  publishing("remediate", "open pull requests for findings of the last run")
    .argument("[finding...]", "ids, or all")
    .option("--finding <id>", "the same; may be repeated", several)
    .action(remediate);
  command("abandon", "end the run in flight without findings")
    .option("--reason <text>", "for the notice in chat", "it was abandoned")
    .action(async (options) => {
      const ended = await post<Run>(options, "abandon", { reason: options.reason });
      await show(options, ended, ({ run }) => `Run ${run} has ended.`);
    });
  command("retire", "have the next run drop the findings of a cluster that is gone")
    .requiredOption("--cluster <name>")
    .action(async (options) => {
      const body = { cluster: options.cluster };
      const done = await post<{ findings: number }>(options, "retire", body);
      await show(options, done, ({ findings }) => `Findings that the next run drops: ${findings}`);
    });
}
