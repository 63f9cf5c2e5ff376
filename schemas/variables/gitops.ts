import { z } from "zod";

function listOf<Item extends z.ZodType<string, string>>(item: Item, usual: string) {
  return z
    .string()
    .default(usual)
    .transform((text) => text.split(/[\s,]+/).filter((word) => word !== "" && word !== "none"))
    .pipe(z.array(item));
}

export const GitopsVariables = z.object({
  GITHUB_WATCHER_SWEEPS: listOf(z.enum(["issues", "pr_comments"]), "pr_comments").describe(
    "What on GitHub can start a task: issues, pr_comments, both with a comma, or none.",
  ),
  PR_AGENT_MAX_PER_TICK: z.coerce
    .number()
    .int()
    .min(1)
    .max(1000)
    .default(3)
    .describe("Review tasks a minute, issue tasks a minute, and refusals posted in ten minutes."),
  PR_AGENT_MAX_REFUSALS_PER_PR: z.coerce
    .number()
    .int()
    .min(0)
    .default(10)
    .describe("Refusals posted on one pull request. Later ones are silent."),
  PR_AGENT_BOT_ALLOWLIST: listOf(z.string().toLowerCase(), "").describe(
    "Bots whose comments are treated like a person's: logins, with commas.",
  ),
  FLEETLOG_REVIEW_GRANTS: listOf(z.enum(["exec", "suggest"]), "exec,suggest").describe(
    "The grants of a task asked for on GitHub: exec, suggest, both with a comma, or none.",
  ),
});
export type GitopsSettings = z.output<typeof GitopsVariables>;
