import { z } from "zod";

export const ExecVariables = z.object({});
