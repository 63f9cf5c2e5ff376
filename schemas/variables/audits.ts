import { z } from "zod";

export const AuditsVariables = z.object({
  FLEETLOG_AUDITS: z.string().optional().describe("A file of audit streams."),
});
