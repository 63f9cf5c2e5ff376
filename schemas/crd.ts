import { z } from "zod";
import { ClassShape } from "./classes.ts";

type Json = z.core.JSONSchema.JSONSchema;

const anything = { "x-kubernetes-preserve-unknown-fields": true };

/**
 * The structure of a schema, in the subset that Kubernetes takes. Unknown keys are kept, because
 * pruning a misspelt `evidence` would hide the mistake; the status reports it instead.
 */
function structural(schema: Json): object {
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices) {
    const types = new Set(choices.map(({ type }) => type));
    if (types.size > 1) return anything;
    const properties = Object.assign({}, ...choices.map((choice) => choice.properties));
    return structural({ type: choices[0]?.type, properties });
  }
  const { type, items, properties = {}, additionalProperties } = schema;
  if (type === "array") return { type, items: structural(items as Json) };
  if (type !== "object") return typeof type === "string" ? { type } : anything;
  if (additionalProperties)
    return { type, additionalProperties: structural(additionalProperties as Json) };
  const known = Object.entries(properties).map(([name, part]) => [name, structural(part as Json)]);
  return { type, properties: Object.fromEntries(known), ...anything };
}

export function sharedContextCrd(): object {
  const spec = structural(z.toJSONSchema(ClassShape, { io: "input" }));
  const column = (name: string, key: string) => ({
    name,
    type: "string",
    jsonPath: `.status.conditions[0].${key}`,
  });
  const version = {
    name: "v1alpha1",
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [column("Accepted", "status"), column("Message", "message")],
    schema: {
      openAPIV3Schema: {
        type: "object",
        properties: { spec, status: { type: "object", ...anything } },
      },
    },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "sharedcontexts.kslate.dev" },
    spec: {
      group: "kslate.dev",
      scope: "Namespaced",
      names: { kind: "SharedContext", plural: "sharedcontexts", singular: "sharedcontext" },
      versions: [version],
    },
  };
}
