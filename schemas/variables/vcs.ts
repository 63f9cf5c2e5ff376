import { z } from "zod";

export const VcsVariables = z.object({
  FLEETLOG_REPOSITORIES: z
    .string()
    .optional()
    .describe("The managed repositories: OWNER/NAME or OWNER/NAME@BASE, with commas."),
  FLEETLOG_GITHUB_API_URL: z.url().default("https://api.github.com").describe("GitHub's API."),
  FLEETLOG_MINTER_URL: z.url().optional().describe("Where the broker gets its tokens."),
  FLEETLOG_GITHUB_TOKEN: z
    .string()
    .optional()
    .describe("A personal token, in place of a minter.")
    .meta({ secret: true }),
});
