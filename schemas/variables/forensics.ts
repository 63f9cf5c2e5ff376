import { z } from "zod";

export const ForensicsVariables = z.object({});
