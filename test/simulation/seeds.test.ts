import assert from "node:assert/strict";
import { z } from "zod";
import { cleanup, testDatabase } from "../support/servers.ts";
import { faultNames } from "./faults.ts";
import { breaches } from "./rules.ts";
import { simulate } from "./simulate.ts";
import { PostgresStore } from "./stores.ts";
import { tallyOf } from "./tally.ts";

const usualSeeds = 250;
const postgresEvery = 50;

const { SEEDS, FIRST_SEED, TRACE } = z
  .object({
    SEEDS: z.coerce.number().int().min(1).default(usualSeeds),
    FIRST_SEED: z.coerce.number().int().min(0).default(1),
    TRACE: z.string().optional(),
  })
  .parse(process.env);

const cases = [
  "conflict",
  "redelivery",
  "checkpoint race",
  "snapshot loaded",
  "repeated effect",
  "stale premise",
  "unknown outcome",
  "write refused for clock skew",
  "archived record",
  "expired record lease",
  "expired task lease",
  "expired effect lease",
];

describe("the simulated fleet", () => {
  const defer = cleanup();
  let postgres: PostgresStore | undefined;

  async function onPostgres(seed: number) {
    if (!postgres) {
      postgres = new PostgresStore(await testDatabase());
      defer(() => postgres.close());
    }
    await postgres.empty();
    return simulate(seed, { store: postgres });
  }

  async function check(seed: number) {
    const run = await simulate(seed, { print: TRACE ? console.log : undefined });
    assert.deepEqual(breaches(run), {});
    if (seed % postgresEvery !== 0) return tallyOf(run);
    const real = await onPostgres(seed);
    assert.deepEqual(breaches(real), {});
    assert.equal(real.trace, run.trace, "the run took another course on a real Postgres");
    return { ...tallyOf(run), "run on Postgres": 1 };
  }

  it(`keeps every rule with seeds ${FIRST_SEED} to ${FIRST_SEED + SEEDS - 1}`, async () => {
    const totals: Record<string, number> = {};
    const failed = [];
    for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
      const tally = await check(seed).catch((error) => {
        failed.push(seed);
        console.log(`Seed ${seed} failed: ${error.stack}\nTo replay it:`);
        console.log(`  FIRST_SEED=${seed} SEEDS=1 TRACE=1 npm run test:simulation -- -g seeds`);
        return {};
      });
      for (const [name, count] of Object.entries(tally)) totals[name] = (totals[name] ?? 0) + count;
    }
    for (const name of Object.keys(totals).sort())
      console.log(`${String(totals[name]).padStart(12)}  ${name}`);
    assert.deepEqual(failed, [], "these seeds failed");
    const missing = [...faultNames, ...cases].filter((name) => !totals[name]);
    if (SEEDS >= usualSeeds) assert.deepEqual(missing, [], "these never happened");
  });

  it("takes the same course from the same seed, and another from another", async () => {
    const traces = [];
    for (const seed of [1, 2, 3, 3, 2, 1]) traces.push((await simulate(seed)).trace);
    assert.deepEqual(traces, traces.toReversed());
    assert.equal(new Set(traces).size, 3);
  });
});
