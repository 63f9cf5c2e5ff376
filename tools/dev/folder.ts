import { randomBytes } from "node:crypto";
import { closeSync, ftruncateSync, openSync, readFileSync, writeSync } from "node:fs";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { tryLock } from "fs-native-extensions";
import getPort from "get-port";
import { newToken } from "../../services/runtime/keys.ts";
import { type DevFile, devKeyNames } from "./dev-file.ts";

/** What stays the same from one start to the next. */
export interface Kept extends Pick<DevFile, "webhookSecret" | "keys"> {
  nats: { port: number; password: string };
  postgres: { port: number; password: string };
}

/** The system releases the lock however this process ends. Gives the function that does so now. */
export async function lockFolder(folder: string): Promise<() => void> {
  if (await mkdir(folder, { recursive: true, mode: 0o700 })) {
    await writeFile(join(folder, ".gitignore"), "*\n");
  }
  const path = join(folder, "dev.lock");
  const lock = openSync(path, "a+", 0o600);
  if (!tryLock(lock)) {
    closeSync(lock);
    const pid = readFileSync(path, "utf8").trim();
    throw new Error(
      `fleetlog is already running on ${folder} (process ${pid}); stop it, or use another --data`,
    );
  }
  ftruncateSync(lock);
  writeSync(lock, `${process.pid}\n`);
  return () => closeSync(lock);
}

/** For our eyes only, and never seen half written. */
export async function writePrivately(path: string, value: unknown): Promise<void> {
  await writeFile(`${path}.new`, `${JSON.stringify(value, null, 2)}\n`, {
    mode: 0o600,
    flush: true,
  });
  await rename(`${path}.new`, path);
}

export function newSecret(): string {
  return randomBytes(24).toString("hex");
}

export function freePort(preferred?: number): Promise<number> {
  return getPort({ host: "127.0.0.1", port: preferred });
}

/** Secrets are made once. Ports are kept while they are free, so that clients reconnect. */
export async function keptSettings(folder: string): Promise<Kept> {
  const path = join(folder, "secrets.json");
  const earlier: Partial<Kept> = await readFile(path, "utf8").then(JSON.parse, (error) =>
    error.code === "ENOENT" ? {} : Promise.reject(error),
  );
  const server = async (kept?: Kept["nats"]) => ({
    port: await freePort(kept?.port),
    password: kept?.password ?? newSecret(),
  });
  const kept: Kept = {
    nats: await server(earlier.nats),
    postgres: await server(earlier.postgres),
    webhookSecret: earlier.webhookSecret ?? newSecret(),
    keys:
      earlier.keys ??
      (Object.fromEntries(devKeyNames.map((name) => [name, newToken()])) as Kept["keys"]),
  };
  await writePrivately(path, kept);
  return kept;
}
