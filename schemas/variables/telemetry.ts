import { z } from "zod";

export const TelemetryVariables = z.object({
  FLEETLOG_PLATFORM_AGENT: z
    .string()
    .regex(/^[a-z0-9-]+\/[a-z0-9][a-z0-9.-]*$/, "expected NAMESPACE/NAME")
    .optional()
    .describe("NAMESPACE/NAME of the PlatformAgent whose status gets the usage figures."),
});
