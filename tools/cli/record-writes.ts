import { type Command, Option } from "commander";
import type { ClassApplied } from "../../schemas/classes.ts";
import type { Write, Written } from "../../schemas/writes.ts";
import type { Client } from "../client/client.ts";
import { print, show } from "./output.ts";
import { type Common, clientCommand, connect, several, wholeNumber } from "./program.ts";

/** Every document is checked before any is sent, so that a typo applies nothing. */
async function apply(options: Common & { file: string }): Promise<void> {
  const { readDocuments } = await import("../../services/runtime/documents.ts");
  const { SharedContext } = await import("../../schemas/classes.ts");
  const { describeIssues } = await import("../../schemas/errors.ts");
  const documents = (await readDocuments(options.file)).flatMap(({ line, value }) => {
    // What `kubectl get -o yaml` prints for several objects.
    const { items } = value as { items?: unknown };
    return (Array.isArray(items) ? items : [value]).map((item) => ({
      line,
      ...SharedContext.safeParse(item),
    }));
  });
  const problems = documents.flatMap(({ line, error }) =>
    error ? [`${options.file}:${line}: ${describeIssues(error)}`] : [],
  );
  if (problems.length > 0) throw new Error(`nothing was applied\n${problems.join("\n")}`);
  const client = connect(options);
  const applied: ClassApplied[] = [];
  for (const { data } of documents) {
    const one = await client.applyClass(data);
    applied.push(one);
    if (!options.json) await print(`${one.class} ${one.result} (revision ${one.revision})`);
  }
  if (options.json) await print(JSON.stringify(applied, null, 2));
}

interface WriteOptions extends Common {
  op?: Write["op"];
  expectedVersion?: number;
  basedOn?: string[];
  evidence?: string;
  lease?: number;
  parse?: boolean;
  file?: string;
  idempotencyKey?: string;
}

function parseValue(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`the value must be JSON here, and is not: ${text}`);
  }
}

/** The field's type says which operation is meant, and whether the value is text. */
export async function writeOf(
  client: Client,
  [record, field, text]: [string, string, string | undefined],
  options: WriteOptions,
): Promise<Write> {
  const { spec } = await client.getClass(record.split("/")[0] ?? "");
  const declared = new Map(Object.entries(spec.fields)).get(field);
  const usual =
    declared?.type === "append" ? "append" : declared?.type === "task" ? "claim" : "set";
  const op = options.op ?? (field === "checkpoint" ? "checkpoint" : usual);
  const { expectedVersion: expected_version, basedOn: based_on, evidence, lease } = options;
  const write = { op, field, expected_version, based_on, evidence, lease_seconds: lease };
  const key = { set: "value", append: "entry", checkpoint: "sections" }[op as string];
  if (key === undefined) {
    if (text !== undefined) throw new Error(`${op} takes no value`);
    return write as Write;
  }
  if (text === undefined) throw new Error(`${op} needs a value`);
  const type =
    op === "checkpoint" ? "object" : declared?.type === "append" ? declared.items : declared?.type;
  const isText = !options.parse && ["string", "any", undefined].includes(type);
  return { ...write, [key]: isText ? text : parseValue(text) } as Write;
}

async function writesIn(file: string): Promise<Write[]> {
  const { readDocuments } = await import("../../services/runtime/documents.ts");
  const documents = await readDocuments(file);
  return documents.flatMap(
    ({ value }) => (value as { writes?: unknown }).writes ?? value,
  ) as Write[];
}

function writtenLine({ record, field, version, expires_at }: Written): string {
  return `${record} ${field}@${version}${expires_at ? ` until ${expires_at}` : ""}`;
}

async function write(
  record: string,
  field: string | undefined,
  text: string | undefined,
  options: WriteOptions,
) {
  const client = connect(options);
  const { file, idempotencyKey } = options;
  if (file !== undefined && field === undefined) {
    const written = await client.writeAll(record, await writesIn(file), { idempotencyKey });
    return show(options, written, (all) => all.map(writtenLine).join("\n"));
  }
  if (file !== undefined || field === undefined) throw new Error("give either a field or --file");
  const one = await writeOf(client, [record, field, text], options);
  return show(options, await client.write(record, one, { idempotencyKey }), writtenLine);
}

export function writeCommands(program: Command): void {
  clientCommand(program, "apply", "create or change classes from SharedContext YAML")
    .requiredOption("-f, --file <file>", "one or more documents; - is standard input")
    .action(apply);

  const ops = ["set", "append", "claim", "renew", "release", "checkpoint", "ack"];
  clientCommand(program, "write", "write to a record")
    .argument("<class/id>")
    .argument("[field]", "a field, or checkpoint")
    .argument("[value]", "text, or JSON where the field's type is not text")
    .addOption(
      new Option("--op <op>", "default: set, append or claim, as fits the field").choices(ops),
    )
    .option("--expected-version <n>", "the version being replaced, or a claim's token", wholeNumber)
    .option("--based-on <field@version>", "a premise; may be repeated", several)
    .option("--evidence <text>", "what supports the write")
    .option("--lease <seconds>", "for a claim shorter than the class's", wholeNumber)
    .option("--parse", "take the value as JSON")
    .option("-f, --file <file>", "writes in YAML or JSON, made all or none; - is standard input")
    .option("--idempotency-key <key>", "makes the command safe to repeat")
    .action(write);
}
