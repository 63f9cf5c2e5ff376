import { hash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import semver from "semver";
import which from "which";
import { messageOf } from "../../schemas/errors.ts";
import { minServerVersion } from "../../streams/index.ts";
import { PrivateApt, systemFamily } from "./apt.ts";
import { cached, cacheFolder, run } from "./cache.ts";

const release = "v2.10.29";
const releaseHashes: Record<string, string> = {
  "linux-amd64": "e314da74a83a1d3876db8814c27eb990fe729640fd6452025b441bcede8390da",
  "linux-arm64": "da4b27942ecfb4c5f0c54553d2e7f470ddda9d7581cfe8131b351a0e223ed401",
  "darwin-amd64": "330c9e2f41ba8cc04c5b08c95ff3a1c4e7ff724dd3856039985de2ffe79aa9fc",
  "darwin-arm64": "d7d8277882679d072c12f200c7b7006ee19aece00d2a0d75c3fbf2bf7fbd08ba",
};

const debianPath = ["nats-debian", "usr/sbin/nats-server"] as const;
const releasePath = [`nats-${release}`, "nats-server"] as const;

async function isUsable(path: string): Promise<boolean> {
  const { stdout } = await run(path, ["--version"]).catch(() => ({ stdout: "" }));
  return semver.gte(semver.coerce(stdout) ?? "0.0.0", minServerVersion);
}

/** Debian 12's own is too old, and Debian 13's runs on it. */
async function fromDebian(): Promise<string> {
  const [name, path] = debianPath;
  const folder = await cached(name, async (folder, scratch) => {
    await (await PrivateApt.open(scratch, "trixie")).unpack(["nats-server"], folder);
  });
  return join(folder, path);
}

/** Unpacks a release archive, but only one with this hash. */
export async function fromArchive(url: string, sha256: string): Promise<string> {
  const [name, path] = releasePath;
  const folder = await cached(name, async (folder, scratch) => {
    const response = await fetch(url, { signal: AbortSignal.timeout(300_000) });
    if (!response.ok) throw new Error(`${url} answered ${response.status}`);
    const archive = Buffer.from(await response.arrayBuffer());
    if (hash("sha256", archive) !== sha256) throw new Error(`${url} does not have the pinned hash`);
    await writeFile(join(scratch, "nats.tar.gz"), archive);
    await run("tar", [
      "-xzf",
      join(scratch, "nats.tar.gz"),
      "-C",
      folder,
      "--strip-components=1",
      "--no-same-owner",
    ]);
  });
  return join(folder, path);
}

async function fromRelease(): Promise<string> {
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const sha256 = releaseHashes[platform];
  if (!sha256) throw new Error(`no release is pinned for ${platform}`);
  const releases = "https://github.com/nats-io/nats-server/releases/download";
  return fromArchive(`${releases}/${release}/nats-server-${release}-${platform}.tar.gz`, sha256);
}

/** An installed nats-server that is new enough, or else one in our cache. */
export async function natsBinary(say: (text: string) => void): Promise<string> {
  const installed = (await which("nats-server", { all: true, nothrow: true })) ?? [];
  const inCache = [debianPath, releasePath].map((path) => join(cacheFolder(), ...path));
  for (const path of [...installed, "/usr/sbin/nats-server", ...inCache]) {
    if (await isUsable(path)) return path;
  }
  say(`Unpacking nats-server into ${cacheFolder()}`);
  try {
    const path = await ((await systemFamily()) === "debian" ? fromDebian() : fromRelease());
    if (await isUsable(path)) return path;
    throw new Error(`${path} does not run here`);
  } catch (error) {
    const install =
      process.platform === "darwin"
        ? "brew install nats-server"
        : `go install github.com/nats-io/nats-server/v2@${release}`;
    const problem = `nats-server ${minServerVersion} or later is needed, and could not be fetched`;
    throw new Error(`${problem} (${messageOf(error).trim()}). Install it with:\n  ${install}`);
  }
}
