import { randomInt } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { stopSignal } from "../cli/program.ts";
import { faults } from "./faults.ts";
import { runChaos } from "./run.ts";

function parseSeconds(text: string): number {
  if (Number(text) >= 1 && Number(text) <= 1800) return Number(text);
  throw new InvalidArgumentError("Expected 1 to 1800.");
}

const kinds = Object.keys(faults);

await new Command("npm run chaos --")
  .description("Breaks a private cluster on loopback under load, and checks what clients saw.")
  .option("--seconds <n>", "how long faults go on", parseSeconds, 600)
  .option("--seed <text>", "chooses the faults and their lengths; default: a new one")
  .addOption(new Option("--faults <kind...>", "default: all").choices(kinds))
  .action(async (flags: { seconds: number; seed?: string; faults?: string[] }) => {
    if (process.platform !== "linux") throw new Error("npm run chaos needs Linux");
    const { seconds, seed = String(randomInt(1e9)), faults = kinds } = flags;
    const folder = await mkdtemp(join(tmpdir(), "fleetlog-chaos-"));
    // Leaving at once would leave a paused process paused.
    const signal = stopSignal();
    console.log(`Seed ${seed}, for ${seconds} s. ${folder} is kept if a rule is broken.`);
    const plan = { seconds, seed, faults, folder, signal, say: console.log };
    const found = await runChaos(plan);
    if (found.length === 0) await rm(folder, { recursive: true });
    process.exit(found.length === 0 ? 0 : 1);
  })
  .parseAsync();
