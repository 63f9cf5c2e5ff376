import { z } from "zod";

export const AuditsVariables = z.object({
  FLEETLOG_AUDITS: z
    .string()
    .optional()
    .describe("A file of audit streams, laid over the shipped deploy/audits.yaml."),
  FLEETLOG_AUDIT_AUTO_PROMOTE: z
    .stringbool()
    .default(true)
    .describe("Whether an audit opens fix pull requests that nobody has asked for."),
});
