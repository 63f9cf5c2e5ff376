import { z } from "zod";
import { own } from "./json.ts";
import { ClassName, FieldName } from "./names.ts";
import { Duration } from "./time.ts";

export const valueTypes = [
  "string",
  "number",
  "integer",
  "boolean",
  "object",
  "array",
  "any",
] as const;
export type ValueType = (typeof valueTypes)[number];

const Scalar = z.union([z.string(), z.number(), z.boolean()]);
const Choices = z.array(Scalar).min(1).max(1000);
const Evidence = z.enum(["required", "optional"]).optional();

const FieldSpec = z.discriminatedUnion("type", [
  z.strictObject({
    type: z.enum(valueTypes),
    mode: z.enum(["versioned", "soft"]).default("versioned"),
    enum: Choices.optional(),
    evidence: Evidence,
    description: z.string().optional(),
  }),
  z.strictObject({
    type: z.literal("append"),
    items: z.enum(valueTypes).optional(),
    enum: Choices.optional(),
    evidence: Evidence,
    description: z.string().optional(),
  }),
  z.strictObject({
    type: z.literal("task"),
    lease: Duration.default("300s"),
    description: z.string().optional(),
  }),
]);
export type FieldSpec = z.infer<typeof FieldSpec>;

const FieldList = z
  .array(z.union([z.literal("*"), FieldName]))
  .max(300)
  .default([]);

const RoleSpec = z.strictObject({
  identities: z
    .array(z.string().regex(/^[^!\s].{0,255}$/, "expected an identity such as apikey:NAME"))
    .max(1000),
  read: FieldList,
  write: FieldList,
  claim: FieldList,
});
export type RoleSpec = z.infer<typeof RoleSpec>;

function named<Value extends z.ZodType>(value: Value, max: number) {
  return z
    .record(FieldName, value)
    .refine((entries) => Object.keys(entries).length <= max, `at most ${max} are allowed`);
}

/** The shape of a class, without the rules that relate its parts. */
export const ClassShape = z.strictObject({
  description: z.string().optional(),
  fields: named(FieldSpec, 256),
  roles: named(RoleSpec, 256),
  ttl: z.strictObject({ after: Duration, onExpire: z.literal("archive").optional() }).optional(),
  checkpoint: z
    .strictObject({
      required: z.array(FieldName).default([]),
      sections: z.array(FieldName).min(1).max(64),
      closesWhen: z.strictObject({ field: FieldName, in: Choices }).optional(),
    })
    .optional(),
});
export type ClassSpec = z.infer<typeof ClassShape>;

/** The names under which checkpoints and acknowledgements appear beside fields. */
export const checkpointField = "checkpoint";
export const ackField = "ack";

export function hasType(value: unknown, type: ValueType): boolean {
  switch (type) {
    case "any":
      return true;
    case "integer":
      return Number.isInteger(value);
    case "array":
      return Array.isArray(value);
    case "object":
      return typeof value === "object" && value !== null && !Array.isArray(value);
    default:
      return typeof value === type;
  }
}

/** What a value or entry of this field should have been, if it does not fit. */
export function whyNotAllowed(field: FieldSpec, value: unknown): string | undefined {
  if (field.type === "task") return "a task holds no value";
  const type = field.type === "append" ? (field.items ?? "any") : field.type;
  if (!hasType(value, type)) return `must be of type ${type}`;
  if (field.enum && !field.enum.some((choice) => choice === value)) {
    return `must be one of ${field.enum.map((choice) => JSON.stringify(choice)).join(", ")}`;
  }
  return undefined;
}

/** The write that closes a record: by default, setting `status` to its last enum value. */
export function closingCondition(spec: ClassSpec) {
  if (spec.checkpoint?.closesWhen) return spec.checkpoint.closesWhen;
  const status = own(spec.fields, "status");
  if (!status || !("mode" in status) || !status.enum) return undefined;
  return { field: "status", in: status.enum.slice(-1) };
}

type Problem = [path: PropertyKey[], message: string];

function* fieldProblems(spec: ClassSpec): Generator<Problem> {
  if (Object.keys(spec.fields).length === 0) yield [["fields"], "a class needs a field"];
  for (const [name, field] of Object.entries(spec.fields)) {
    if (name === checkpointField || name === ackField) {
      yield [["fields", name], "this name is reserved"];
    }
    for (const choice of (field.type !== "task" && field.enum) || []) {
      const reason = whyNotAllowed(field, choice);
      if (reason) yield [["fields", name, "enum"], `${JSON.stringify(choice)} ${reason}`];
    }
  }
}

function* roleProblems(spec: ClassSpec): Generator<Problem> {
  for (const [roleName, role] of Object.entries(spec.roles)) {
    for (const right of ["read", "write", "claim"] as const) {
      for (const name of role[right]) {
        if (name === "*" || (name === checkpointField && right === "read")) continue;
        const path = ["roles", roleName, right];
        const type = own(spec.fields, name)?.type;
        if (!type) yield [path, `there is no field ${name}`];
        else if (right === "claim" && type !== "task") yield [path, `${name} is not a task`];
        else if (right === "write" && type === "task") {
          yield [path, `${name} is a task; list it under claim`];
        }
      }
    }
  }
}

function* checkpointProblems(spec: ClassSpec): Generator<Problem> {
  if (!spec.checkpoint) return;
  for (const role of spec.checkpoint.required) {
    if (!own(spec.roles, role)) yield [["checkpoint", "required"], `there is no role ${role}`];
  }
  const closing = closingCondition(spec);
  const path = ["checkpoint", "closesWhen"];
  if (!closing) {
    if (spec.checkpoint.required.length === 0) return;
    yield [path, "say what closes a record, or give the class a status field with an enum"];
    return;
  }
  const field = own(spec.fields, closing.field);
  if (!field || !("mode" in field)) {
    yield [path, `${closing.field} is not a versioned or soft field`];
    return;
  }
  for (const value of closing.in) {
    const reason = whyNotAllowed(field, value);
    if (reason) yield [path, `${JSON.stringify(value)} ${reason}`];
  }
}

const ClassSpec = ClassShape.superRefine((spec, context) => {
  for (const problems of [fieldProblems, roleProblems, checkpointProblems]) {
    for (const [path, message] of problems(spec)) {
      context.addIssue({ code: "custom", path, message });
    }
  }
});

/** Labels, annotations and a status, as `kubectl get -o yaml` prints them, are passed over. */
export const SharedContext = z
  .object({
    apiVersion: z.literal("kslate.dev/v1alpha1"),
    kind: z.literal("SharedContext"),
    metadata: z.object({ name: ClassName, namespace: z.string().max(63).optional() }),
    spec: ClassSpec,
  })
  .meta({ id: "SharedContext" });
export type SharedContext = z.infer<typeof SharedContext>;

export const ClassApplied = z.object({
  class: z.string(),
  revision: z.int(),
  result: z.enum(["created", "changed", "unchanged"]),
});
export type ClassApplied = z.infer<typeof ClassApplied>;

/** A class as one caller may see it. */
export const ClassView = z
  .object({
    class: z.string(),
    namespace: z.string().optional(),
    revision: z.int(),
    your_roles: z.array(z.string()),
    your_rights: z.record(z.enum(["read", "write", "claim"]), z.array(z.string())),
    /** False when `spec` leaves out the fields and roles that do not concern the caller. */
    whole: z.boolean(),
    spec: ClassShape,
  })
  .meta({ id: "Class" });
export type ClassView = z.infer<typeof ClassView>;
