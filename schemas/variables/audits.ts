import { z } from "zod";

export const AuditsVariables = z.object({
  FLEETLOG_AUDITS: z
    .string()
    .optional()
    .describe("A file of audit streams, laid over the shipped deploy/audits.yaml."),
  FLEETLOG_AUDIT_REPOSITORY: z
    .string()
    .optional()
    .describe("The managed repository that audits read and publish to. Default: the first."),
  FLEETLOG_AUDIT_SCOPE: z
    .string()
    .max(200)
    .optional()
    .describe("Any text that tells apart the ledgers of installs that share a repository."),
  KUBEAGENTS_AUDIT_AUTO_PROMOTE: z
    .stringbool()
    .default(true)
    .describe("Whether an audit opens fix pull requests that nobody has asked for."),
});
