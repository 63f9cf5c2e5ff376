import type { Command } from "commander";
import type { Mute, Rehearsal } from "../../schemas/triage.ts";
import { ApiError } from "../client/client.ts";
import { show, table } from "./output.ts";
import { type Common, clientCommand, connect, usesDevKeys, wholeNumber } from "./program.ts";

/** The checkpoint that the class asks for and the closing write, in one request. */
async function resolve(name: string, options: Common & { note: string }): Promise<void> {
  const record = name.includes("/") ? name : `incidents/${name}`;
  const client = connect(usesDevKeys(options) ? { as: "responder" } : options);
  const { closingWrites } = await import("../../schemas/writes.ts");
  const writes = closingWrites(await client.get(record), options.note);
  if (writes.length === 0) return show(options, [], () => `${record} was already resolved`);
  const written = await client.writeAll(record, writes).catch((error) => {
    const lacksRole =
      error instanceof ApiError && ["FORBIDDEN", "INVALID_CHECKPOINT"].includes(error.code);
    if (lacksRole)
      error.message += ". Resolving takes the remediator role, as a key named responder has";
    throw error;
  });
  await show(options, written, () => `${record} resolved`);
}

function muteTable(mutes: Mute[]): string {
  const rows = mutes.map((mute) => [
    mute.id,
    mute.cluster,
    mute.namespace,
    mute.workload,
    mute.reason,
    mute.until,
    mute.by,
    mute.why,
  ]);
  return table(["ID", "CLUSTER", "NAMESPACE", "WORKLOAD", "REASON", "UNTIL", "BY", "WHY"], rows);
}

/** `NAMESPACE/WORKLOAD`, or just a workload. */
function targetOf(text: string | undefined): { namespace?: string; workload?: string } {
  if (text === undefined) return {};
  const [first, second] = text.split("/");
  return second === undefined
    ? { workload: first }
    : { namespace: first, workload: second || undefined };
}

interface WhyOptions extends Common {
  cluster?: string;
  limit: number;
}

async function decisions(target: string | undefined, options: WhyOptions): Promise<void> {
  const { namespace = null, workload = null } = targetOf(target);
  const query = `
    SELECT time, cluster, namespace, workload, reason, decision, gate, why, record
    FROM triage_decisions
    WHERE ($1::text IS NULL OR cluster = $1) AND ($2::text IS NULL OR namespace = $2)
      AND ($3::text IS NULL OR workload = $3)
    ORDER BY time DESC, sequence DESC, index DESC LIMIT $4`;
  const params = [options.cluster ?? null, namespace, workload, options.limit];
  const { columns, rows } = await connect(options).sql(query, { params });
  await show(options, rows.reverse(), () =>
    rows.length === 0
      ? "No event or alert in the log matches. Is the cluster being watched?"
      : table(
          columns.map((name) => name.toUpperCase()),
          rows.map(Object.values),
        ),
  );
}

function rehearsalText({ inputs, same, differences }: Rehearsal): string {
  const rows = differences.map(({ current, changed }) => [
    current && changed ? "differs" : current ? "would not open" : "would open",
    (changed ?? current)?.cause,
    ...[current, changed].map(
      (one) => one && `${one.opened_at} ${one.severity}, ${one.inputs} inputs`,
    ),
    (changed ?? current)?.symptom,
  ]);
  const summary = `${inputs} inputs: ${same} incidents are the same, and ${rows.length} differ.`;
  return rows.length === 0
    ? summary
    : `${table(["", "CAUSE", "NOW", "CHANGED", "SYMPTOM"], rows)}\n\n${summary}`;
}

export function incidentCommands(program: Command): void {
  clientCommand(program, "resolve", "checkpoint and close an incident")
    .argument("<incident>", "incidents/ID, or just the id")
    .option("--note <text>", "for the checkpoint", "Resolved by a responder.")
    .action(resolve);

  clientCommand(
    program,
    "mute",
    "keep faults from opening incidents for a time; alone, list the mutes",
  )
    .argument("[namespace/workload]", "either may hold *")
    .option("--cluster <name>")
    .option("--reason <reason>", "a Kubernetes reason, a family or an alert's name")
    .option("--for <duration>", "at most 30d (default: 1h)")
    .option("--why <text>")
    .action(async (target, { json, as, ...what }) => {
      const client = connect({ as });
      if (!target && Object.keys(what).length === 0)
        return show({ json }, await client.listMutes(), muteTable);
      await show({ json }, await client.mute({ for: "1h", ...targetOf(target), ...what }), (mute) =>
        muteTable([mute]),
      );
    });

  clientCommand(program, "unmute", "end a mute")
    .argument("<id>")
    .action(async (id, options) =>
      show(options, await connect(options).unmute(id), () => `${id} ended`),
    );

  const triage = program.command("triage").description("why events did or did not open incidents");

  clientCommand(triage, "why", "the latest decisions, each with its reason")
    .argument("[namespace/workload]")
    .option("--cluster <name>")
    .option("--limit <decisions>", "how many", wholeNumber, 50)
    .action(decisions);

  clientCommand(triage, "try", "show which past incidents a changed configuration would alter")
    .requiredOption("-f, --file <file>", "the whole configuration; - is standard input")
    .option("--since <time>", "2027-01-02T15:04:05Z, a UTC date, or an age", "24h")
    .option("--until <time>", "in the same forms (default: now)")
    .action(async ({ file, since, until, ...options }) => {
      const { readOneDocument } = await import("../../services/runtime/documents.ts");
      const rehearsal = await connect(options).rehearse({
        config: await readOneDocument(file),
        since,
        until,
      });
      await show(options, rehearsal, rehearsalText);
    });
}
