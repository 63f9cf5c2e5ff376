import { parseOrThrow } from "../../schemas/errors.ts";
import { Duration, durationMs } from "../../schemas/time.ts";
import type { Client } from "../client/client.ts";
import { devKeyNames } from "../dev/dev-file.ts";
import { archiveOf, type SourceOptions } from "../forensics/source.ts";
import { type Moved, move } from "../verify/move.ts";
import { type Finding, isAmong, verify } from "../verify/rules.ts";
import { note, show, table } from "./output.ts";
import { type Common, connect, usesDevKeys } from "./program.ts";
import { filtersOf, historyTable } from "./record-reads.ts";
import { writeOf } from "./record-writes.ts";

export interface VerifyOptions extends SourceOptions {
  agent?: string[];
  citing?: string[];
  move?: string;
  watch: string;
}

interface Report {
  record: string;
  passed: boolean;
  findings: Finding[];
  moved?: Moved;
}

/** The caller's own key, or else the dev folder's first that may write the field. */
async function moverOf(options: Common, className: string, field: string): Promise<Client> {
  const clients = usesDevKeys(options)
    ? devKeyNames.map((as) => connect({ as }))
    : [connect(options)];
  for (const client of clients) {
    const view = await client.getClass(className).catch(() => undefined);
    if (view?.your_rights.write.includes(field)) return client;
  }
  throw new Error(`--move needs a key that may write ${field}`);
}

async function check(record: string, options: VerifyOptions): Promise<Report> {
  if (options.file && options.move) throw new Error("--move needs a server, not --file");
  const archive = await archiveOf(options);
  const [className = ""] = record.split("/");
  const spec = await archive.spec(record);
  let { agent: agents } = options;
  // Before anything is moved, so that a misspelt role changes nothing.
  verify(spec, [], { agents, citing: options.citing });
  let moved: Moved | undefined;
  if (options.move !== undefined) {
    const [[field, [text]]] = Object.entries(filtersOf([options.move])) as [[string, string[]]];
    const watchMs = durationMs(parseOrThrow(Duration, options.watch));
    const mover = await moverOf(options, className, field);
    const write = await writeOf(mover, [record, field, text], {});
    if (write.op !== "set" && write.op !== "append") throw new Error(`${field} cannot be moved`);
    note(`Moving ${field}, and watching for up to ${options.watch}`);
    moved = await move(mover, record, write, {
      watchMs,
      counts: (author) => isAmong(spec, author, agents),
    });
    // Only the agents under test need be running.
    agents ??= [...new Set(moved.next.map(({ author }) => author))].filter(
      (one) => !one.startsWith("fleetlog:"),
    );
  }
  const findings = verify(spec, await archive.history(record), {
    agents,
    citing: options.citing,
  });
  if (moved && !moved.adapted) {
    const detail = `nothing was based on ${moved.to} within ${options.watch}`;
    findings.push({ rule: "no-reaction", agent: agents?.join(",") || "any", detail });
  }
  return { record, passed: findings.length === 0, findings, moved };
}

function forPeople({ record, findings, moved }: Report): string {
  const rows = findings.map(({ rule, agent, position, detail }) => [rule, agent, position, detail]);
  return [
    ...(moved?.next.length ? [`After ${moved.to}:\n${historyTable(moved.next)}`] : []),
    ...(rows.length > 0 ? [table(["RULE", "AGENT", "AT", "DETAIL"], rows)] : []),
    `${record} ${rows.length > 0 ? "failed" : "passed"}`,
  ].join("\n\n");
}

/** Exits with 1 for findings, and with 2 if it could not check. */
export async function verifyCommand(record: string, options: VerifyOptions): Promise<void> {
  process.exitCode = 2;
  const report = await check(record, options);
  await show(options, report, forPeople);
  process.exitCode = report.passed ? 0 : 1;
}
