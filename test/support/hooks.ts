import * as fc from "fast-check";
import { testPostgres } from "./servers.ts";

fc.configureGlobal({ seed: Number(process.env.SEED ?? 20270102) });

const steps = [];

/** One Postgres for the whole run. Parallel workers inherit its address. */
export async function mochaGlobalSetup() {
  process.env.TEST_POSTGRES_URL = (await testPostgres((step) => steps.push(step))).url;
}

export async function mochaGlobalTeardown() {
  for (const step of steps.reverse()) await step();
}
