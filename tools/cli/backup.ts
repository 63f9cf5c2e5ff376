import type { Command } from "commander";
import type { MaskResult } from "../../schemas/masks.ts";
import { Transport } from "../client/transport.ts";
import type { Checked } from "../forensics/export-file.ts";
import { plain, show, table } from "./output.ts";
import { type Common, clientCommand, connect, connection } from "./program.ts";

function aboutText({ header: { part, created_at }, items, sha256 }: Checked): string {
  const range = part && `events from ${part.since ?? "the start"} to ${part.until ?? created_at}`;
  const what = part?.record ?? range ?? `the whole log at ${created_at}`;
  return plain(`${what}: ${items.toLocaleString("en")} commits and payloads, SHA-256 ${sha256}`);
}

interface ExportOptions extends Common {
  output: string;
  since?: string;
  until?: string;
}

async function exportTo(record: string | undefined, options: ExportOptions): Promise<void> {
  const { output, since, until } = options;
  const { saveExport } = await import("../forensics/export-file.ts");
  const { url, token } = connection(options);
  const transport = new Transport(url, { token });
  const { body } = await transport.open({ path: "/v1/export", query: { record, since, until } });
  const saved = await saveExport(output, body as AsyncIterable<Uint8Array>).catch((error) => {
    throw transport.failure(error);
  });
  await show(options, saved, () => `Wrote ${plain(output)}\n${aboutText(saved)}`);
}

async function importFrom(path: string, options: Common & { data?: string; check?: boolean }) {
  const file = new (await import("../forensics/export-file.ts")).ExportFile(path);
  const checked = await file.check();
  if (options.check) return show(options, checked, aboutText);
  const { importFile } = await import("../forensics/import.ts");
  const imported = await importFile(file, checked.header, options.data);
  const { into, effects_given_up: givenUp } = imported;
  const effects = `\nPending effects given up: ${givenUp}. See fleetlog effects list.`;
  await show(
    options,
    { ...checked, ...imported },
    () => `Imported into ${plain(into)}\n${aboutText(checked)}${givenUp > 0 ? effects : ""}`,
  );
}

function maskText({ occurrences, subjects, expired }: MaskResult, dryRun: boolean): string {
  const found = `${dryRun ? "Would mask" : "Masked"} it in ${occurrences} place${occurrences > 1 ? "s" : ""}.`;
  return [
    occurrences === 0 ? "The log does not show that text." : found,
    occurrences > 0 && table(["SUBJECT", "PLACES"], Object.entries(subjects)),
    occurrences > 0 && "Whoever has read it still knows it: rotate it.",
    expired && "SQL may hold events that have expired from the log; fleetlog rebuild drops them.",
  ]
    .filter(Boolean)
    .join("\n\n");
}

async function mask(options: Common & { why: string; dryRun?: boolean }): Promise<void> {
  const { why, dryRun: dry_run = false } = options;
  if (process.stdin.isTTY)
    throw new Error("give the secret on standard input, from a file or a pipe");
  const text = await (await import("../../services/runtime/documents.ts")).readText("-");
  const body = { secret: text.trim(), why, dry_run };
  const call = { method: "POST", path: "/v1/masks", body, timeoutMs: 3_600_000 } as const;
  const result = await connect(options).call<MaskResult>(call);
  await show(options, result, () => maskText(result, dry_run));
  const { url, token } = connection(options);
  // The server reads its state anew, and the next command should not find it doing so.
  await new Transport(url, { token }).json({ path: "/readyz" });
}

export function backupCommands(program: Command): void {
  clientCommand(program, "export", "write the whole log, an incident or a range to one file")
    .argument("[class/id]", "only this incident")
    .requiredOption("-o, --output <file>", "compressed if its name ends in .gz")
    .option("--since <time>", "2027-01-02T15:04:05Z, a UTC date, or an age such as 90m")
    .option("--until <time>", "in the same forms")
    .action(exportTo);

  program
    .command("import")
    .description("restore an export into an empty install, at NATS_URL or in the dev folder")
    .argument("<file>")
    .option("--data <dir>", "a dev folder, new or empty (default: FLEETLOG_DATA, or .fleetlog)")
    .option("--check", "only check the file against its checksum")
    .option("--json", "print JSON")
    .action(importFrom);

  clientCommand(program, "mask", "hide a secret, read from standard input, wherever the log has it")
    .requiredOption("--why <text>", "for the audit")
    .option("--dry-run", "only say where it is")
    .action(mask);
}
