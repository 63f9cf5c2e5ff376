import type { Command } from "commander";
import type { ClassView } from "../../schemas/classes.ts";
import type { HistoryEntry, PastRecord, RecordView } from "../../schemas/record-views.ts";
import { changesBetween, changesText } from "../forensics/diff.ts";
import { archiveOf, fileOption } from "../forensics/source.ts";
import { clipped, collect, plain, show, showEach, table } from "./output.ts";
import { type Common, clientCommand, connect, wholeNumber } from "./program.ts";

const points = "a position (41.2), 2027-01-02T15:04:05Z, or an age such as 90m";
const lastPosition = "9".repeat(15);

function recordTable({
  record,
  fields,
  checkpoints = {},
  as_of,
}: RecordView & Partial<PastRecord>): string {
  const rows = Object.entries(fields).flatMap(([name, field]) =>
    (field.entries?.length ? field.entries : [field]).map((one, index) => [
      index === 0 ? name : "",
      ...[one.version, one.author, one.value, one.evidence],
    ]),
  );
  for (const [role, { version, author, sections, evidence }] of Object.entries(checkpoints)) {
    rows.push([`checkpoint (${role})`, version, author, sections, evidence]);
  }
  const then = as_of ? ` as of ${as_of.position}, ${as_of.time}` : " before its first write";
  return `${record}${as_of === undefined ? "" : then}\n\n${table(["FIELD", "VERSION", "AUTHOR", "VALUE", "EVIDENCE"], rows)}`;
}

function listTable(records: RecordView[]): string {
  const first = Object.entries(records[0]?.fields ?? {});
  const shown = first
    .filter(([, field]) => !field.entries)
    .map(([name]) => name)
    .slice(0, 5);
  const rows = records.map(({ record, fields }) => [
    record,
    ...shown.map((name) => clipped(fields[name]?.value, 40)),
    Object.values(fields).reduce((last, { time }) => (time && time > last ? time : last), ""),
  ]);
  return table(["RECORD", ...shown.map((name) => name.toUpperCase()), "UPDATED"], rows);
}

function classTable(classes: ClassView[]): string {
  const rows = classes.map(({ class: name, revision, your_roles, spec }) => [
    name,
    revision,
    your_roles.join(","),
    Object.keys(spec.fields).join(","),
  ]);
  return table(["CLASS", "REVISION", "YOUR ROLES", "FIELDS"], rows);
}

function outcomeOf({ outcome, moved = [] }: HistoryEntry): string {
  const moves = moved.map(({ field, current_version }) => `${field} is at ${current_version}`);
  return moves.length > 0 ? `${outcome} (${moves.join(", ")})` : outcome;
}

function entryCells(entry: HistoryEntry): unknown[] {
  const { position, time, author, op, field, version, based_on, value } = entry;
  const target = version === null ? field : `${field}@${version}`;
  return [
    position,
    time,
    author,
    op,
    target,
    based_on.join(","),
    outcomeOf(entry),
    clipped(value, 60),
  ];
}

export function historyTable(entries: HistoryEntry[]): string {
  const head = ["POSITION", "TIME", "AUTHOR", "OP", "FIELD", "BASED ON", "OUTCOME", "VALUE"];
  return table(head, entries.map(entryCells));
}

/** `status=open` terms as filters. A field that is named twice may have either value. */
export function filtersOf(terms: string[] = []): Record<string, string[]> {
  const filters = new Map<string, string[]>();
  for (const term of terms) {
    const at = term.indexOf("=");
    if (at < 1) throw new Error(`expected FIELD=VALUE, not ${term}`);
    filters.getOrInsert(term.slice(0, at), []).push(term.slice(at + 1));
  }
  return Object.fromEntries(filters);
}

export function readCommands(program: Command): void {
  clientCommand(program, "get", "show a record")
    .argument("<class/id>")
    .option("--at <time|position>", `as it stood then: ${points}`)
    .option(...fileOption)
    .action(async (record, options) =>
      show(options, await (await archiveOf(options)).past(record, options.at), recordTable),
    );

  clientCommand(program, "diff", "show what changed in a record between two points")
    .argument("<class/id>")
    .argument("<from>", points)
    .argument("[to]", "in the same forms (default: its last write)")
    .option(...fileOption)
    .action(async (record, from, to = lastPosition, options) => {
      const archive = await archiveOf(options);
      const changes = changesBetween(
        await archive.past(record, from),
        await archive.past(record, to),
      );
      await show(options, { record, changes }, () => changesText(changes));
    });

  clientCommand(program, "list", "list the live records of a class, or the classes")
    .argument("[class]")
    .argument("[field=value...]", "only records with these values")
    .option("--limit <records>", "stop after this many", wholeNumber)
    .action(
      async (
        className: string | undefined,
        terms: string[],
        options: Common & { limit?: number },
      ) => {
        const client = connect(options);
        if (className === undefined) return show(options, await client.listClasses(), classTable);
        const records = await collect(client.list(className, filtersOf(terms)), options.limit);
        await show(options, records, listTable);
      },
    );

  clientCommand(program, "history", "show every write to a record, accepted or refused")
    .argument("<class/id>")
    .option(...fileOption)
    .action(async (record, options) =>
      show(options, await (await archiveOf(options)).history(record), historyTable),
    );

  clientCommand(program, "watch", "follow the changes to a record or a class")
    .argument("<class[/id]>")
    .option("--after <position>", "resume after this position; 0 is the beginning")
    .option("--refusals", "show refused writes too")
    .action((target, { after, refusals, ...options }) =>
      showEach(options, connect(options).watch(target, { after, refusals }), (entry) =>
        entryCells(entry).toSpliced(1, 0, entry.record).map(plain).filter(Boolean).join("  "),
      ),
    );
}
