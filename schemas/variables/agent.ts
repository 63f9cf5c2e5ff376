import { z } from "zod";

const count = (usual: number) => z.coerce.number().int().min(1).default(usual);

export const AgentVariables = z.object({
  FLEETLOG_MODEL: z
    .string()
    .optional()
    .describe("The model's name. Setting it makes the built-in agent the default executor."),
  FLEETLOG_MODEL_URL: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("An OpenAI-compatible endpoint, such as http://litellm:4000/v1."),
  FLEETLOG_MODEL_KEY: z
    .string()
    .optional()
    .describe("Its key, if it needs one.")
    .meta({ secret: true }),
  FLEETLOG_AGENT_INSTRUCTIONS: z
    .string()
    .optional()
    .describe("A folder whose files replace the agent's instructions of the same name."),
  FLEETLOG_AGENT_DIAGNOSE: z
    .stringbool()
    .default(true)
    .describe("Whether each new incident is diagnosed unasked."),
  FLEETLOG_AGENT_CHECK_SECONDS: z.coerce
    .number()
    .min(0)
    .default(300)
    .describe("How long after an incident's fix merges the agent checks that it was applied."),
  FLEETLOG_AGENT_CONCURRENCY: count(4).describe("Tasks at once, in each replica."),
  FLEETLOG_AGENT_MAX_STEPS: count(40).describe("Answers of the model in one task."),
  FLEETLOG_AGENT_MAX_TOKENS: count(1_000_000).describe(
    "Input and output tokens, summed over one task's steps.",
  ),
  FLEETLOG_AGENT_MAX_SECONDS: count(1200).describe("The time for one task."),
});
