import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { chmod, mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import envPaths from "env-paths";

export const run = promisify(execFile);

export const isRoot = process.getuid?.() === 0;

/** Root's is outside its home, because Postgres runs as another user who must reach it. */
export function cacheFolder(): string {
  const usual = isRoot ? "/var/cache/fleetlog" : envPaths("fleetlog", { suffix: "" }).cache;
  return process.env.FLEETLOG_CACHE || usual;
}

/** A folder in the cache, made by `fill` if it is not there. It appears whole or not at all. */
export async function cached(
  name: string,
  fill: (folder: string, scratch: string) => Promise<void>,
) {
  const folder = join(cacheFolder(), name);
  if (existsSync(folder)) return folder;
  if (await mkdir(cacheFolder(), { recursive: true })) await chmod(cacheFolder(), 0o755);
  const scratch = await mkdtemp(join(cacheFolder(), "partial-"));
  try {
    const filled = join(scratch, "filled");
    await mkdir(filled);
    await chmod(filled, 0o755);
    await fill(filled, scratch);
    await rename(filled, folder).catch((error) => {
      // Unless another start has just done the same.
      if (!existsSync(folder)) throw error;
    });
    return folder;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
