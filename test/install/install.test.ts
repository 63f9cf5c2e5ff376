import assert from "node:assert/strict";
import { chmod, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { packagePath } from "../../services/runtime/package.ts";
import { run } from "../../tools/dev/cache.ts";
import { freePort } from "../../tools/dev/folder.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { startPostgres } from "../../tools/dev/postgres.ts";
import { unpackedPostgres } from "../../tools/dev/postgres-binary.ts";
import { cleanup, query, scratchFolder } from "../support/servers.ts";

// These need the npm registry and Debian's packages, so they are apart from `npm test`.
describe("installing", () => {
  const defer = cleanup();

  async function emptyCache() {
    const cache = await scratchFolder(defer);
    await chmod(cache, 0o755);
    return cache;
  }

  async function worksFrom(source) {
    const cwd = await scratchFolder(defer);
    await writeFile(join(cwd, "package.json"), "{}");
    await run("npm", ["install", "--no-audit", "--no-fund", source], { cwd });
    const bin = (name) => join(cwd, "node_modules", ".bin", name);
    const env = { FLEETLOG_CACHE: await emptyCache() };
    const dev = new Launched(["dev", "--port", "0", "--demo"], {
      cwd,
      env,
      script: bin("fleetlog"),
    });
    defer(() => dev.stop());
    await dev.until(() => dev.output.includes("Ctrl-C"));
    assert.match((await run(bin("kslate"), ["list", "incidents"], { cwd })).stdout, /resolved/);
    assert.match(
      (await run(bin("fleetlog"), ["sql", "select outcome from events"], { cwd })).stdout,
      /STALE_PREMISE/,
    );
    const { url } = await dev.devFile(join(cwd, ".fleetlog"));
    for (const path of ["/console", "/console/assets/main.js"])
      assert.equal((await fetch(url + path)).status, 200, path);
    const imported = await run(
      "node",
      ["-e", 'import("fleetlog").then((all) => console.log(typeof all.Client))'],
      { cwd },
    );
    assert.equal(imported.stdout, "function\n");
  }

  it("works from npm pack", async () => {
    const folder = await scratchFolder(defer);
    await run("npm", ["pack", "--pack-destination", folder], { cwd: packagePath() });
    await worksFrom(join(folder, (await readdir(folder))[0]));
  });

  it("works from a git URL", () => worksFrom(`git+${pathToFileURL(packagePath())}`));

  it("installs the Python client with pip, and no package index", async () => {
    const cwd = await scratchFolder(defer);
    await run("python3", [
      "-m",
      "pip",
      "install",
      "--no-index",
      "--target",
      cwd,
      packagePath("tools", "python"),
    ]);
    assert.equal(
      (await run("python3", ["-c", "from kslate import run; print(run.__name__)"], { cwd })).stdout,
      "run\n",
    );
    assert.ok((await readdir(join(cwd, "kslate"))).includes("py.typed"));
  });

  it("can unpack a Postgres that runs", async () => {
    process.env.FLEETLOG_CACHE = await emptyCache();
    defer(() => delete process.env.FLEETLOG_CACHE);
    const binaries = await unpackedPostgres();
    const options = { folder: await scratchFolder(defer), port: await freePort(), password: "x" };
    const { url, daemon } = await startPostgres(binaries, options);
    defer(() => daemon.stop());
    const [{ setting }] = await query(url, "select setting from pg_config where name = 'SHAREDIR'");
    assert.ok(setting.startsWith(process.env.FLEETLOG_CACHE), setting);
  });
});
