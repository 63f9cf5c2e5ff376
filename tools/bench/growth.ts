import { mkdtempDisposable, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { messageOf } from "../../schemas/errors.ts";
import { table } from "../cli/output.ts";
import { features } from "./growth-features.ts";
import { fill, usual } from "./growth-fleet.ts";
import { openWays, runCommand, type Way, wayNames } from "./growth-ways.ts";
import { drive, percentile } from "./load.ts";
import { Subject } from "./subject.ts";

const factor = 10;
/** The ratio above which a cell is marked. */
const allowed = { constant: 2, linear: 1.5 * factor };
/** A cell gets as many rounds as fit in the time, within these bounds. */
const rounds = { least: 3, most: 40, ms: 150 };

type Side = Awaited<ReturnType<typeof prepare>>;

async function residentMiB(pid: unknown): Promise<string> {
  const status = await readFile(`/proc/${pid}/status`, "utf8").catch(() => "");
  return `${Math.round(Number(/VmRSS:\s+(\d+)/.exec(status)?.[1]) / 1024)} MiB`;
}

async function prepare(subject: Subject, scale: number, cleanup: AsyncDisposableStack) {
  const executor = new URL("./instant-executor.js", import.meta.url);
  cleanup.use(new Worker(executor, { workerData: subject.dev.natsUrl }));
  return { fleet: await fill(subject, scale), ...(await openWays(subject, cleanup)) };
}

/** The sizes take turns, so that whatever else the machine does falls on both. */
async function cellOf(sides: Side[], feature: (typeof features)[number], way: Way, first: number) {
  const [, job, waysOf] = feature;
  const timed = sides.map((side) => ({ side, ms: [] as number[] }));
  const endMs = performance.now() + rounds.ms;
  for (let round = 0; round < rounds.most; round++) {
    if (round >= rounds.least && performance.now() > endMs) break;
    for (const { side, ms } of timed) {
      const ways = waysOf(side.fleet, first + round);
      if (!ways[way]) return "";
      const startMs = performance.now();
      await side.call(way, ways);
      ms.push(performance.now() - startMs);
    }
  }
  const [small = 0, large = 0] = timed.map(({ ms }) => percentile(ms, 0.5));
  const shown = (ms: number) => ms.toFixed(ms < 10 ? 1 : 0);
  const mark = large / small > allowed[job] ? "!" : "";
  return `${shown(small)} ${shown(large)} ${(large / small).toFixed(1)}x${mark}`;
}

function failed(error: unknown): string {
  console.error(messageOf(error));
  process.exitCode = 1;
  return "failed";
}

async function measure(small: Subject, large: Subject): Promise<void> {
  await using cleanup = new AsyncDisposableStack();
  const empty = await residentMiB(small.dev.pid);
  const sides = [await prepare(small, 1, cleanup), await prepare(large, factor, cleanup)];
  const rows = [];
  for (const feature of features) {
    const cells = [];
    for (const [index, way] of wayNames.entries())
      cells.push(await cellOf(sides, feature, way, index * rounds.most).catch(failed));
    rows.push([feature[0], feature[1], ...cells]);
  }
  console.log(table(["feature", "job", ...wayNames], rows));

  console.log();
  for (const program of ["fleetlog", "kslate"] as const) {
    const { p50Ms } = await drive([() => runCommand([program, "--version"])], { count: 5 });
    console.log(`${program} starts in ${p50Ms.toFixed(0)} ms`);
  }
  console.log(`fleetlog dev, empty: ${empty}`);
  for (const [index, { pids }] of sides.entries()) {
    const held = Object.entries(pids).map(async ([who, pid]) => `${who} ${await residentMiB(pid)}`);
    console.log(
      `Just after the run at ${factor ** index}x: ${(await Promise.all(held)).join(", ")}`,
    );
  }
  await cleanup.disposeAsync();
  await large.restart("SIGTERM");
  // V8 gives memory back only once it has been idle for a while.
  await sleep(30_000);
  console.log(`fleetlog dev, idle at ${factor}x: ${await residentMiB(large.dev.pid)}`);
}

/** Each feature by each way that offers it, on two servers of which one holds ten times as much. */
export async function growth(): Promise<void> {
  const sizes = Object.entries(usual).map(([what, count]) => `${count} ${what}`);
  console.log(`1x is ${sizes.join("; ")}`);
  console.log(`Median ms at 1x and ${factor}x, and their ratio; ! if that outgrows the job`);
  await using folder = await mkdtempDisposable(join(tmpdir(), "fleetlog-bench-"));
  const flags = ["--chat", join(folder.path, "chat.yaml")] as const;
  await writeFile(flags[1], "executor: {bus: bench}\nmaxInFlight: 1000\n");
  const use = (work: (subject: Subject) => Promise<void>) => Subject.use(work, [...flags]);
  await use((small) => use((large) => measure(small, large)));
}
