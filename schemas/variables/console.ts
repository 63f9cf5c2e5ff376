import { z } from "zod";

export const ConsoleVariables = z.object({});
