import { z } from "zod";

const placeholders = [
  ...["project", "id", "record", "cluster", "namespace", "workload"],
  ...["trace", "time", "from", "to"],
] as const;
export type Placeholder = (typeof placeholders)[number];

const known = new RegExp(`\\{(${placeholders.join("|")})\\}`, "g");

const LinkTemplate = z
  .string()
  .regex(/^https?:\/\/\S+$/, "expected an http:// or https:// URL")
  .refine(
    (template) => !/\{\w+\}/.test(template.replace(known, "")),
    `the placeholders are ${placeholders.map((name) => `{${name}}`).join(", ")}`,
  )
  .optional();

export const ForensicsVariables = z.object({
  GOOGLE_CLOUD_PROJECT: z
    .string()
    .optional()
    .describe("With it, events link to their logs and trace in this project's Cloud Console."),
  FLEETLOG_LOGS_LINK: LinkTemplate.describe("A URL template that leads from an event to its logs."),
  FLEETLOG_TRACE_LINK: LinkTemplate.describe("The same for its trace."),
});
export type ForensicsVariables = z.infer<typeof ForensicsVariables>;
