import { pino } from "pino";
import { type Config, configFromEnvironment } from "../../schemas/config.ts";
import type { Check } from "../../schemas/doctor.ts";
import { messageOf } from "../../schemas/errors.ts";
import { fleetExamination } from "../../services/runtime/cluster-checks.ts";
import { loadVariables } from "../../services/runtime/configuration.ts";
import { openDatabase } from "../../services/runtime/database.ts";
import { databaseExaminations } from "../../services/runtime/database-checks.ts";
import { Doctor } from "../../services/runtime/doctor.ts";
import { logExaminations } from "../../services/runtime/log-checks.ts";
import { Log } from "../../streams/index.ts";

const connectMs = 3000;

/** What `fleetlog serve` would run with here, or why it would not start. */
export async function ownConfig(): Promise<Config | Check> {
  try {
    return configFromEnvironment(await loadVariables());
  } catch (error) {
    const fix = "correct that setting; fleetlog config reference lists them all";
    return { name: "configuration", status: "fail", detail: messageOf(error), fix };
  }
}

/** The checks that need no server. As a guest, so that looking changes no stream. */
export async function examineDirectly(config: Config): Promise<Check[]> {
  const logger = pino({ level: "silent" });
  const log = new Log({ ...config.log, guest: true }, logger);
  const pool = config.databaseUrl ? openDatabase(config.databaseUrl, logger).pool : undefined;
  const doctor = new Doctor();
  doctor.add(...logExaminations(log), fleetExamination(config.watcher));
  if (pool) doctor.add(...databaseExaminations(log, pool));
  try {
    await log.nextSession(AbortSignal.timeout(connectMs)).catch(() => {});
    return await doctor.examine({ live: false });
  } finally {
    await Promise.all([log.close(), pool?.end()]);
  }
}
