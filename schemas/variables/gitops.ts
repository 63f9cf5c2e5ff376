import { z } from "zod";

export const GitopsVariables = z.object({});
