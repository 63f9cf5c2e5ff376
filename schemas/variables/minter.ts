import { z } from "zod";

export const MinterVariables = z.object({
  FLEETLOG_GITHUB_APP_ID: z.string().optional().describe("The GitHub App's id."),
  FLEETLOG_GITHUB_APP_KEY_FILE: z.string().optional().describe("The App's private key, as PEM."),
  FLEETLOG_GITHUB_APP_KMS_KEY: z.string().optional().describe("Or its key version in Cloud KMS."),
});
