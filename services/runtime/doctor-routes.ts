import { z } from "zod";
import { type Check, Diagnosis, diagnosisOf } from "../../schemas/doctor.ts";
import { messageOf } from "../../schemas/errors.ts";
import { fleetExamination, identitiesExamination } from "./cluster-checks.ts";
import { databaseExaminations } from "./database-checks.ts";
import { Doctor, type Examination, patienceMs } from "./doctor.ts";
import { logExaminations } from "./log-checks.ts";
import { version } from "./package.ts";
import type { Runtime } from "./service.ts";

const Query = z.object({
  live: z.stringbool().default(false).describe("Also make round trips to the outside world."),
  scope: z.enum(["all", "process"]).default("all").describe("`process` asks no other process."),
});

type Parts = Pick<Runtime, "config" | "log" | "http" | "database" | "peers"> & { doctor: Doctor };

function processExamination(names: readonly string[], assertReady: () => void): Examination {
  return {
    name: `process ${names.length > 3 ? `${names[0]} and ${names.length - 1} more` : names.join()}`,
    fix: "it is ready once it has caught up with the log; see the other checks, and its own log",
    async run() {
      assertReady();
      return `fleetlog ${version}`;
    },
  };
}

/** With the caller's own credential, which the other process checks for itself. */
async function askPeer(url: string, authorization: string, live: boolean): Promise<Check[]> {
  const name = `process ${URL.parse(url)?.host}`;
  try {
    const response = await fetch(`${url}/v1/doctor?scope=process&live=${live}`, {
      headers: { authorization },
      signal: AbortSignal.timeout((live ? patienceMs.live : patienceMs.usual) + 2000),
    });
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    const found = Diagnosis.parse(await response.json());
    if (found.version === version) return found.checks;
    const detail = `it runs fleetlog ${found.version}, and this one ${version}`;
    return [...found.checks, { name, status: "warn", detail, fix: "finish the upgrade" }];
  } catch (error) {
    const fix = "check that the service runs and is ready, and that FLEETLOG_SERVICE_URL is right";
    return [{ name, status: "fail", detail: messageOf((error as Error).cause ?? error), fix }];
  }
}

/** Adds the checks that belong to no one service, and serves them all. */
export function doctorRoutes(
  parts: Parts,
  names: readonly string[],
  assertReady: () => void,
): void {
  const { config, log, http, doctor } = parts;
  doctor.add(processExamination([...new Set(names)], assertReady));
  // Others may be given its URL too, and together would use up Postgres's connections.
  const usesDatabase = names.includes("projector") || names.includes("forensics");
  if (config.databaseUrl && usesDatabase)
    doctor.add(...databaseExaminations(log, parts.database().pool));
  if (config.kubernetes.source) doctor.add(identitiesExamination(config.kubernetes.source));
  if (names.includes("watcher")) doctor.add(fleetExamination(config.watcher));
  const shared = new Doctor();
  shared.add(...logExaminations(log));
  const schema = {
    summary: "What is wrong with the installation, and how to fix it",
    querystring: Query,
    response: { 200: Diagnosis },
  };
  http.get("/v1/doctor", { config: { access: "operate" }, schema }, async ({ query, headers }) => {
    const peers = query.scope === "all" ? parts.peers() : [];
    const found = await Promise.all([
      query.scope === "all" ? shared.examine(query) : [],
      doctor.examine(query),
      ...peers.map((url) => askPeer(url, headers.authorization ?? "", query.live)),
    ]);
    return diagnosisOf(version, found.flat());
  });
}
