import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { once } from "node:events";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { run } from "../../tools/dev/cache.ts";
import { fromArchive, natsBinary } from "../../tools/dev/nats-binary.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";

describe("finding nats-server", () => {
  const defer = cleanup();

  function setEnvironment(name, value) {
    const before = process.env[name];
    process.env[name] = value;
    defer(() =>
      before === undefined
        ? delete process.env[name]
        : Object.assign(process.env, { [name]: before }),
    );
  }

  async function folderWithVersion(parent, version) {
    const folder = join(parent, version);
    await mkdir(folder);
    await writeFile(join(folder, "nats-server"), `#!/bin/sh\necho nats-server: ${version}\n`, {
      mode: 0o755,
    });
    return folder;
  }

  it("takes an installed one, but not one that is too old", async () => {
    const scratch = await scratchFolder(defer);
    const folders = [
      await folderWithVersion(scratch, "v2.10.22"),
      await folderWithVersion(scratch, "v2.11.0"),
    ];
    setEnvironment("PATH", folders.join(":"));
    assert.equal(await natsBinary(assert.fail), join(folders[1], "nats-server"));
  });

  it("unpacks a release only if it has the pinned hash", async () => {
    const scratch = await scratchFolder(defer);
    await folderWithVersion(scratch, "v2.10.29");
    await run("tar", ["-czf", "release.tar.gz", "v2.10.29"], { cwd: scratch });
    const archive = await readFile(join(scratch, "release.tar.gz"));
    const server = createServer((_, response) => response.end(archive)).listen(0, "127.0.0.1");
    await once(server, "listening");
    defer(() => server.close().closeAllConnections());
    const url = `http://127.0.0.1:${server.address().port}/`;
    setEnvironment("FLEETLOG_CACHE", join(scratch, "cache"));
    await assert.rejects(fromArchive(url, "0".repeat(64)), /pinned hash/);
    assert.deepEqual(await readdir(join(scratch, "cache")), []);
    const binary = await fromArchive(url, hash("sha256", archive));
    assert.match((await run(binary)).stdout, /v2.10.29/);
  });
});
