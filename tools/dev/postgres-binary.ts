import { existsSync } from "node:fs";
import { readdir, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import which from "which";
import { messageOf } from "../../schemas/errors.ts";
import { PrivateApt, systemFamily } from "./apt.ts";
import { cached, cacheFolder, isRoot, run } from "./cache.ts";

const minMajor = 14;

export interface PostgresBinaries {
  folder: string;
  major: number;
  /** How to run them: as whom, and with which libraries. */
  options: { cwd: string; env: NodeJS.ProcessEnv; uid?: number; gid?: number };
}

/** Folders in `parent` whose names start with `prefix`, highest version first. */
async function versionsIn(parent: string, prefix = ""): Promise<string[]> {
  const names = (await readdir(parent).catch(() => [])).filter((name) => name.startsWith(prefix));
  names.sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  return names.map((name) => join(parent, name));
}

/** Postgres refuses to run as root. */
async function unprivileged(): Promise<{ uid?: number; gid?: number }> {
  if (!isRoot) return {};
  const id = async (flag: string) => Number((await run("id", [flag, "nobody"])).stdout) | 0;
  return { uid: await id("-u"), gid: await id("-g") };
}

async function firstUsable(folders: string[], libraries: string[] = []) {
  // Nothing of ours, such as a PGDATA or a token, is passed on.
  const env = {
    PATH: process.env.PATH,
    LC_ALL: "C",
    TZ: "UTC",
    LD_LIBRARY_PATH: libraries.join(":") || undefined,
  };
  const options = { cwd: "/", env, ...(await unprivileged()) };
  for (const folder of folders) {
    if (!existsSync(join(folder, "initdb"))) continue;
    const version = await (async () =>
      run(join(folder, "postgres"), ["--version"], options))().catch(() => undefined);
    const major = Number(/ (\d+)/.exec(version?.stdout ?? "")?.[1]);
    if (major >= minMajor) return { folder, major, options };
  }
  return undefined;
}

async function installed(): Promise<PostgresBinaries | undefined> {
  const onPath = (await which("postgres", { all: true, nothrow: true })) ?? [];
  const packaged = await Promise.all([
    versionsIn("/usr/lib/postgresql"),
    versionsIn("/usr", "pgsql-"),
    versionsIn("/opt/homebrew/opt", "postgresql"),
    versionsIn("/usr/local/opt", "postgresql"),
    versionsIn("/Applications/Postgres.app/Contents/Versions"),
  ]);
  return firstUsable([
    ...(await Promise.all(onPath.map(async (path) => dirname(await realpath(path))))),
    ...packaged.flat().map((folder) => join(folder, "bin")),
  ]);
}

/** The system's own package and the libraries that it lacks, unpacked into our cache. */
export async function unpackedPostgres(): Promise<PostgresBinaries> {
  const root = await cached("postgres", async (folder, scratch) => {
    const apt = await PrivateApt.open(scratch);
    const server = (await apt.dependenciesOf("postgresql")).find((name) =>
      /^postgresql-\d+$/.test(name),
    );
    if (!server) throw new Error("apt has no postgresql package");
    // LLVM, which is most of the download, serves only the JIT that we turn off.
    const libraries = (await apt.missingFor(server)).filter(
      (name) => name.startsWith("lib") && !/llvm|z3|perl|^libc(6|-)/.test(name),
    );
    await apt.unpack([server, ...libraries], folder);
  });
  const folders = (await versionsIn(join(root, "usr/lib/postgresql"))).map((one) =>
    join(one, "bin"),
  );
  const libraries = [
    ...(await versionsIn(join(root, "usr/lib"))),
    ...(await versionsIn(join(root, "lib"))),
  ];
  const found = await firstUsable(
    folders,
    libraries.filter((folder) => folder.includes("-linux-")),
  );
  if (!found) throw new Error(`the copy in ${root} does not run here`);
  return found;
}

function installLine(): string {
  if (process.platform === "darwin") return "brew install postgresql@17";
  if (existsSync("/usr/bin/dnf")) return "sudo dnf install postgresql-server";
  if (existsSync("/usr/bin/pacman")) return "sudo pacman -S postgresql";
  if (existsSync("/usr/bin/zypper")) return "sudo zypper install postgresql-server";
  return "sudo apt-get install postgresql";
}

export async function postgresBinaries(say: (text: string) => void): Promise<PostgresBinaries> {
  const found = await installed();
  if (found) return found;
  try {
    if ((await systemFamily()) === "other") throw new Error("this system has no apt");
    if (!existsSync(join(cacheFolder(), "postgres")))
      say(`Unpacking Postgres into ${cacheFolder()}`);
    return await unpackedPostgres();
  } catch (error) {
    const problem = `Postgres ${minMajor} or later is needed, and could not be fetched`;
    throw new Error(
      `${problem} (${messageOf(error).trim()}). Install it with:\n  ${installLine()}`,
    );
  }
}
