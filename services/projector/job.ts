import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type pg from "pg";
import type { Level } from "pino";
import type { Config } from "../../schemas/config.ts";
import { type ErrorCode, FleetlogError } from "../../schemas/errors.ts";
import type { RebuildProgress } from "../../schemas/forensics.ts";
import type { Log, Projector } from "../../streams/index.ts";
import { packagePath } from "../runtime/package.ts";
import type { Runtime } from "../runtime/service.ts";

/** What a job has to work with, in its thread. */
export interface Job {
  log: Log;
  pool: pg.Pool;
  projectors: readonly Projector[];
  signal: AbortSignal;
}

export interface Order {
  name: "follow" | "rebuild";
  config: Config;
  level: string;
  projectorsModule: string;
}

export type Report =
  | { level: Level; message: string }
  | { progress: RebuildProgress }
  | { code: ErrorCode; message: string };

/**
 * Projects in a thread of its own. Its batches are large and long-lived, and on the thread that
 * serves requests they and their garbage collection would set the latency of every write.
 */
export async function runJob(
  { config, logger, projectorsModule }: Runtime,
  name: Order["name"],
  signal: AbortSignal,
  onProgress?: (progress: RebuildProgress) => void,
): Promise<void> {
  signal.throwIfAborted();
  const worker = new Worker(packagePath("dist", "services", "projector", "thread.js"), {
    workerData: { name, config, level: logger.level, projectorsModule } satisfies Order,
    execArgv: [],
    // Room for a whole batch to die young.
    resourceLimits: { maxYoungGenerationSizeMb: 48 },
  });
  let failure: FleetlogError | undefined;
  worker.on("message", (report: Report) => {
    if ("progress" in report) onProgress?.(report.progress);
    else if ("level" in report) logger[report.level](report.message);
    else failure = new FleetlogError(report.code, report.message);
  });
  const stop = () => worker.postMessage("stop");
  signal.addEventListener("abort", stop);
  await once(worker, "exit").finally(() => signal.removeEventListener("abort", stop));
  if (failure) throw failure;
}
