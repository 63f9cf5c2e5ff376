import { z } from "zod";

export const TelemetryVariables = z.object({});
