import { readFile } from "node:fs/promises";
import pRetry from "p-retry";
import { pino } from "pino";
import { configFromEnvironment } from "../../schemas/config.ts";
import type { ExportHeader } from "../../schemas/exports.ts";
import { importLog } from "../../streams/import.ts";
import { note } from "../cli/output.ts";
import { Client } from "../client/client.ts";
import { stopLeftover } from "../dev/daemon.ts";
import { type DevFile, devFilePath, devFolder } from "../dev/dev-file.ts";
import { keptSettings, lockFolder } from "../dev/folder.ts";
import { startNats } from "../dev/nats.ts";
import { natsBinary } from "../dev/nats-binary.ts";
import type { ExportFile } from "./export-file.ts";

const readyWithinMs = 30_000;

export interface Imported {
  into: string;
  effects_given_up: number;
}

/** Into the dev folder if one is named or `NATS_URL` is not set, whether or not it is running. */
export async function importFile(file: ExportFile, header: ExportHeader, data?: string) {
  const into = async (name: string, environment: Record<string, string>): Promise<Imported> => {
    const { log } = configFromEnvironment({ ...process.env, ...environment });
    const items = file.items();
    const givenUp = await importLog(log, pino({ level: "silent" }), { header, items });
    return { into: name, effects_given_up: givenUp };
  };
  if (data === undefined && process.env.NATS_URL) return into("NATS_URL", {});
  if (data === undefined && process.env.FLEETLOG_URL) {
    throw new Error("an import writes to NATS itself: set NATS_URL, or name a folder with --data");
  }
  const folder = devFolder(data);
  const intoDev = (url: string) => into(folder, { NATS_URL: url, FLEETLOG_REPLICAS: "1" });
  const unlock = await lockFolder(folder).catch((error: Error) => error);
  if (!(unlock instanceof Error)) return withOwnNats(folder, intoDev).finally(unlock);
  const dev: DevFile = await readFile(devFilePath(folder), "utf8").then(JSON.parse, () =>
    Promise.reject(unlock),
  );
  const imported = await intoDev(dev.natsUrl);
  await untilServing(dev).catch(() => note("The server has not taken it up yet; restart it."));
  return imported;
}

async function withOwnNats<T>(folder: string, work: (url: string) => Promise<T>): Promise<T> {
  await stopLeftover(folder, "nats");
  const { nats } = await keptSettings(folder);
  const { url, daemon } = await startNats(await natsBinary(note), { folder, ...nats });
  return work(url).finally(() => daemon.stop());
}

/** So that the next command finds the state loaded. */
async function untilServing({ url, keys }: DevFile): Promise<void> {
  const admin = new Client(url, { token: keys.admin, retryForMs: 0 });
  const ask = async () => {
    await admin.call({ path: "/readyz" });
    await admin.sql("select 1");
  };
  await pRetry(ask, { retries: 1000, factor: 1, minTimeout: 50, maxRetryTime: readyWithinMs });
}
