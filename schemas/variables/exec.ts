import { z } from "zod";
import { Size } from "./size.ts";

const count = (max: number) => z.coerce.number().int().min(1).max(max);

export const ExecVariables = z.object({
  FLEETLOG_KUBECTL: z.string().default("kubectl").describe("The broker's kubectl."),
  FLEETLOG_GCLOUD: z.string().default("gcloud").describe("The broker's gcloud."),
  CREDENTIAL_PROXY_MAX_CONCURRENT_COMMANDS: count(1000)
    .default(8)
    .describe("How many commands, git's included, a broker runs at once."),
  FLEETLOG_EXEC_SESSION_SLOTS: count(1000)
    .default(2)
    .describe("How many commands one chat session may have running or waiting."),
  FLEETLOG_EXEC_MEMORY: Size.optional().describe(
    "The memory that the broker budgets commands from. Default: its container's limit.",
  ),
  FLEETLOG_EXEC_MAX_OUTPUT: Size.refine((bytes) => bytes <= 2 ** 26, "must be at most 64MiB")
    .prefault("8MiB")
    .describe("The output after which a command is stopped."),
  FLEETLOG_EXEC_WAIT_SECONDS: z.coerce
    .number()
    .positive()
    .max(60)
    .default(60)
    .describe("How long a command may wait for a slot."),
  FLEETLOG_EXEC_PASS_ENV: z
    .string()
    .default("")
    .transform((text) => text.split(/[\s,]+/).filter(Boolean))
    .describe("More variables to pass to commands, such as a credential plugin's, with commas."),
  FLEETLOG_EXEC_WITHOUT_LOG: z
    .stringbool()
    .default(false)
    .describe("Run commands even when the log cannot record them. Standard output still does."),
});
