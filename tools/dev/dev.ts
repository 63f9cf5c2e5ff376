import { rm } from "node:fs/promises";
import pRetry from "p-retry";
import type { Logger } from "pino";
import { configFromEnvironment, type Variables } from "../../schemas/config.ts";
import { type Grant, grants } from "../../schemas/keys.ts";
import { loadVariables } from "../../services/runtime/configuration.ts";
import { readerUrl } from "../../services/runtime/database.ts";
import { readDocuments } from "../../services/runtime/documents.ts";
import { type Host, startHost } from "../../services/runtime/host.ts";
import { loadKubeConfig } from "../../services/runtime/kubernetes.ts";
import { freeSpaceExamination } from "../../services/runtime/log-checks.ts";
import { packagePath } from "../../services/runtime/package.ts";
import { Client } from "../client/client.ts";
import { loadServices } from "../services.ts";
import { stopLeftover } from "./daemon.ts";
import { type DevFile, type DevKeyName, devFilePath, devKeyNames } from "./dev-file.ts";
import { freePort, type Kept, keptSettings, lockFolder, writePrivately } from "./folder.ts";
import { startNats } from "./nats.ts";
import { natsBinary } from "./nats-binary.ts";
import { startPostgres } from "./postgres.ts";
import { postgresBinaries } from "./postgres-binary.ts";

const usualPort = 7420;

const devGrants: Partial<Record<DevKeyName, Grant[]>> = {
  admin: [...grants],
  detector: ["alerts"],
};

export interface DevOptions {
  folder: string;
  /** Without it, the usual port if that is free. */
  port?: number;
  kubeconfig?: string;
  triage?: string;
  chat?: string;
  logger: Logger;
  say(text: string): void;
  /** Gives up a start that has not finished. */
  signal: AbortSignal;
}

/** Every service in this process, on a private NATS and Postgres in `folder`. */
export async function startDev(
  options: DevOptions,
): Promise<{ file: DevFile; stop(): Promise<void> }> {
  const undo: (() => unknown)[] = [await lockFolder(options.folder)];
  const stop = async () => {
    for (const step of undo.splice(0).reverse()) await step();
  };
  try {
    const removeFile = () => rm(devFilePath(options.folder), { force: true });
    await removeFile();
    const file = await startAll(options, undo);
    undo.push(removeFile);
    await writePrivately(devFilePath(options.folder), file);
    return { file, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function startAll(options: DevOptions, undo: (() => unknown)[]): Promise<DevFile> {
  const { folder, logger, say, signal } = options;
  const variables = await loadVariables();
  if (options.kubeconfig) await loadKubeConfig(options.kubeconfig);
  // First, so that their ports are free to be used again.
  await Promise.all(["nats", "postgres"].map((name) => stopLeftover(folder, name)));
  const kept = await keptSettings(folder);
  const server = { folder, onCrash: (message: string) => logger.warn(message) };
  const starting = [
    natsBinary(say).then((binary) => startNats(binary, { ...server, ...kept.nats })),
    postgresBinaries(say).then((found) => startPostgres(found, { ...server, ...kept.postgres })),
    loadServices(),
  ] as const;
  const outcomes = await Promise.allSettled([starting[0], starting[1], starting[2].then(() => {})]);
  const daemons = outcomes.flatMap(
    (one) => (one.status === "fulfilled" && one.value?.daemon) || [],
  );
  undo.push(() => Promise.all(daemons.map((daemon) => daemon.stop())));
  const [nats, postgres, services] = await Promise.all(starting);
  const config = configFromEnvironment({
    FLEETLOG_METRICS_PORT: "0",
    ...withoutElsewhere(variables),
    NATS_URL: nats.url,
    FLEETLOG_NATS_SYSTEM_URL: nats.systemUrl,
    DATABASE_URL: postgres.url,
    FLEETLOG_HOST: "127.0.0.1",
    FLEETLOG_PORT: String(options.port ?? (await freePort(usualPort))),
    FLEETLOG_REPLICAS: "1",
    FLEETLOG_CHAT: options.chat ?? variables.FLEETLOG_CHAT,
    FLEETLOG_KUBECONFIG: options.kubeconfig,
    FLEETLOG_TRIAGE: options.triage ?? variables.FLEETLOG_TRIAGE,
    GITHUB_WEBHOOK_SECRET: kept.webhookSecret,
  });
  const host = await startHost(config, logger, services);
  undo.push(host.stop);
  host.runtime.doctor.add(freeSpaceExamination(folder));
  const ready = async () => {
    host.assertReady();
    await readerUrl(host.runtime.database());
  };
  await pRetry(ready, {
    retries: 100_000,
    minTimeout: 20,
    factor: 1,
    maxRetryTime: 600_000,
    signal,
  });
  await seed(host, kept).catch((error) => logger.warn(`the dev keys and class: ${error.message}`));
  const { url, metricsUrl } = host;
  const { webhookSecret, keys } = kept;
  return {
    url,
    metricsUrl,
    natsUrl: nats.url,
    databaseUrl: postgres.url,
    webhookSecret,
    keys,
    pid: process.pid,
  };
}

/** Settings for other servers do not apply to the private ones. */
function withoutElsewhere(variables: Variables): Variables {
  const elsewhere = /^FLEETLOG_(NATS_|SERVICE_URL)/;
  return Object.fromEntries(Object.entries(variables).filter(([name]) => !elsewhere.test(name)));
}

/** The dev keys, and the incidents class unless the user has one of that name. */
async function seed(host: Host, { keys }: Kept): Promise<void> {
  await Promise.all(
    devKeyNames.map((name) => {
      const key = { name, grants: devGrants[name] ?? [] };
      return host.identity.createKey(key, { actor: "fleetlog:dev" }, keys[name]);
    }),
  );
  const admin = new Client(host.url, { token: keys.admin, retryForMs: 0 });
  if ((await admin.listClasses()).some((one) => one.class === "incidents")) return;
  const [incidents] = await readDocuments(packagePath("deploy", "incidents.yaml"));
  await admin.applyClass(incidents?.value);
}
