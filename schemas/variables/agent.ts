import { z } from "zod";

export const AgentVariables = z.object({});
