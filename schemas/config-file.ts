import { z } from "zod";
import { AuditStreamsFile } from "./audit-streams.ts";
import { GatewayConfig } from "./chat.ts";
import { type Variables, variableGroups } from "./config.ts";
import { describeIssues, FleetlogError } from "./errors.ts";
import { TriageConfig } from "./triage.ts";

type JsonSchema = z.core.JSONSchema.BaseSchema;

/** The variables that name a file whose settings may stand in the configuration file instead. */
const sections: Record<string, z.ZodType> = {
  FLEETLOG_CHAT: GatewayConfig,
  FLEETLOG_TRIAGE: TriageConfig,
  FLEETLOG_AUDITS: AuditStreamsFile,
};

/** A variable, as the configuration file has it. */
export interface Setting {
  group: string;
  variable: string;
  key: string;
  kind: "text" | "id" | "list" | "number" | "boolean" | "section";
  secret: boolean;
  description: string;
  usual?: string | number | boolean;
  schema: z.ZodType;
}

function keyOf(variable: string): string {
  const words = variable.replace(/^FLEETLOG_/, "").toLowerCase();
  return words.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

function jsonOf(schema: z.ZodType): JsonSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return json;
}

function kindOf(variable: string, schema: z.ZodType, json: JsonSchema): Setting["kind"] {
  if (variable in sections) return "section";
  if (json.type === "number" || json.type === "integer") return "number";
  if (schema.safeParse("true").data === true) return "boolean";
  if (variable.endsWith("_ID")) return "id";
  return /\bcommas?\b/.test(json.description ?? "") ? "list" : "text";
}

function settingOf(group: string, variable: string, schema: z.ZodType): Setting {
  const json = jsonOf(schema);
  const usual = json.default ?? schema.safeParse(undefined).data;
  return {
    group,
    variable,
    key: keyOf(variable),
    kind: kindOf(variable, schema, json),
    secret: json.secret === true,
    description: json.description ?? "",
    usual: typeof usual === "object" ? Object.values(usual ?? []).join() : (usual as string),
    schema,
  };
}

/** Every variable once, under the first group that has it. */
export function allSettings(): Setting[] {
  const found = new Map<string, Setting>();
  for (const [group, variables] of Object.entries<z.ZodType>(variableGroups)) {
    const { shape } = (variables instanceof z.ZodPipe ? variables.in : variables) as z.ZodObject;
    for (const [variable, schema] of Object.entries<z.ZodType>(shape)) {
      // One that exists only to be refused is no setting.
      const refused = schema instanceof z.ZodOptional && schema.unwrap() instanceof z.ZodNever;
      if (!refused && !found.has(variable)) found.set(variable, settingOf(group, variable, schema));
    }
  }
  return [...found.values()];
}

/** A secret may also be given as the name of a file that holds it. */
function withSecretFiles(settings: Setting[]): Setting[] {
  return settings.flatMap((setting) => {
    if (!setting.secret) return [setting];
    const variable = `${setting.variable}_FILE`;
    const file = z.string().describe(`A file that holds \`${setting.key}\`.`);
    return [setting, settingOf(setting.group, variable, file)];
  });
}

const Text = z.string("expected text; put it in quotes");
const valueSchemas = {
  text: Text,
  section: z.string("expected the settings themselves, or the name of a file"),
  id: z.union([Text, z.int()], "expected text or a whole number"),
  // An empty variable would mean the default, which an empty list does not.
  list: z.union(
    [Text, z.array(Text).transform((items) => items.join() || ",")],
    "expected text, or a list of texts",
  ),
  number: z.number("expected a number"),
  boolean: z.boolean("expected true or false"),
} satisfies Record<Setting["kind"], z.ZodType>;

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The variable's text, or what is wrong with the value. */
function textOf(setting: Setting, value: unknown, path: string): string | z.ZodError {
  const section = sections[setting.variable];
  if (section && isMapping(value))
    return section.safeParse(value).error ?? `${path}#${setting.key}`;
  const { data, error } = valueSchemas[setting.kind].safeParse(value);
  if (error) return error;
  return (data !== "" && setting.schema.safeParse(String(data)).error) || String(data);
}

function unknownKey(key: string, settings: Setting[]): string {
  const bare = (text: string) => keyOf(text.toUpperCase()).replace(/\W/g, "").toLowerCase();
  const meant = settings.find((setting) => bare(setting.key) === bare(key));
  return `${key.slice(0, 80)}: unknown key${meant ? `, perhaps ${meant.key}` : ""}`;
}

/** The variables that the configuration file at `path` stands for. */
export function variablesOf(document: unknown, path: string): Variables {
  const refuse = (why: string) => new FleetlogError("NOT_CONFIGURED", `${path}: ${why}`);
  if (!isMapping(document)) throw refuse("expected keys with values");
  const settings = withSecretFiles(allSettings());
  const variables: Variables = {};
  const problems: string[] = [];
  for (const [key, value] of Object.entries(document)) {
    if (problems.length === 20) break;
    const setting = settings.find((one) => one.key === key);
    if (!setting && key !== "$schema") problems.push(unknownKey(key, settings));
    if (!setting || value === null) continue;
    const text = textOf(setting, value, path);
    if (typeof text === "string") variables[setting.variable] = text;
    else {
      const issues = text.issues.map((issue) => ({ ...issue, path: [key, ...issue.path] }));
      problems.push(describeIssues(new z.ZodError(issues)));
    }
  }
  if (problems.length > 0) throw refuse(problems.join("; "));
  return variables;
}

function propertyOf({ variable, kind, schema, description, usual }: Setting): JsonSchema {
  const { secret: _, description: __, default: ___, ...own } = jsonOf(schema);
  const section = sections[variable];
  const choices: Record<Setting["kind"], JsonSchema[]> = {
    text: [own],
    number: [own],
    boolean: [{ type: "boolean" }],
    id: [own, { type: "integer" }],
    list: [own, { type: "array", items: { type: "string" } }],
    section: section ? [own, jsonOf(section)] : [],
  };
  const anyOf = [...choices[kind], { type: "null" } as const];
  return { description, ...(usual !== undefined && usual !== "" && { default: usual }), anyOf };
}

export function configJsonSchema(): JsonSchema {
  const properties = withSecretFiles(allSettings()).map((one) => [one.key, propertyOf(one)]);
  return {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    title: "fleetlog's configuration file",
    type: "object",
    properties: { $schema: { type: "string" }, ...Object.fromEntries(properties) },
    additionalProperties: false,
  };
}
