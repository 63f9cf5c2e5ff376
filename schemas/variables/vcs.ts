import { z } from "zod";
import { RepositoryList } from "../repositories.ts";

export const VcsVariables = z.object({
  FLEETLOG_REPOSITORIES: RepositoryList.prefault("").describe(
    "The managed repositories: OWNER/NAME or OWNER/NAME@BASE, with commas.",
  ),
  FLEETLOG_GITHUB_API_URL: z
    .url({ protocol: /^https?$/ })
    .default("https://api.github.com")
    .describe("GitHub's API. For Enterprise Server, https://HOST/api/v3."),
  FLEETLOG_MINTER_URL: z.url().optional().describe("Where the broker gets its tokens."),
  FLEETLOG_GITHUB_TOKEN: z
    .string()
    .optional()
    .describe("A personal token, in place of a minter.")
    .meta({ secret: true }),
  FLEETLOG_GITHUB_POLL_SECONDS: z.coerce
    .number()
    .min(0)
    .max(86_400)
    .default(60)
    .describe("How often each managed repository is polled. 0 turns polls off."),
  FLEETLOG_GITHUB_PACE_MS: z.coerce
    .number()
    .min(0)
    .max(60_000)
    .default(1000)
    .describe("The time between two writes to GitHub, and the unit of the waits between retries."),
});
