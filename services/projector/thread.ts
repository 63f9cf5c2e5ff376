import { setMaxListeners } from "node:events";
import { getPriority, setPriority } from "node:os";
import { parentPort, workerData } from "node:worker_threads";
import { type Level, pino } from "pino";
import { Log } from "../../streams/index.ts";
import { databaseUnavailable, openDatabase } from "../runtime/database.ts";
import { follow } from "./follow.ts";
import type { Order, Report } from "./job.ts";
import { Rebuild } from "./rebuild.ts";

const { name, config, level, projectorsModule } = workerData as Order;
const report = (report: Report) => parentPort?.postMessage(report);

const stopping = new AbortController();
setMaxListeners(0, stopping.signal);
parentPort?.once("message", () => stopping.abort());

const logger = pino(
  { level, formatters: { level: (label) => ({ level: label }) } },
  {
    write(line: string) {
      const { level, msg } = JSON.parse(line) as { level: Level; msg: string };
      // The process has its own connection, and has said the same of it.
      if (!msg.startsWith("NATS")) report({ level, message: msg });
    },
  },
);

const log = new Log(config.log, logger);
const { pool } = openDatabase(config.databaseUrl ?? "", logger);
const { projectors } = await import(projectorsModule);
const job = { log, pool, projectors, signal: stopping.signal };
// When cores are short, taking inputs comes first. Only Linux gives a thread its own priority.
if (process.platform === "linux") setPriority(Math.max(10, getPriority()));
try {
  if (name === "follow") await follow(job);
  else await new Rebuild(job, (progress) => report({ progress })).run();
} catch (error) {
  const { code, message } = databaseUnavailable(error);
  report({ code, message });
}
await Promise.all([log.close(), pool.end()]);
process.exit();
