import * as fc from "fast-check";
import { stopSharedPostgres } from "./servers.ts";

fc.configureGlobal({ seed: Number(process.env.SEED ?? 20270102) });

export const mochaHooks = { afterAll: stopSharedPostgres };
