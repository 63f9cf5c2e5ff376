import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { packagePath } from "../../services/runtime/package.ts";
import { Daemon } from "../../tools/dev/daemon.ts";
import { freePort } from "../../tools/dev/folder.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { natsBinary } from "../../tools/dev/nats-binary.ts";
import { runCommand } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { cleanup, scratchFolder, testDatabase } from "../support/servers.ts";

describe("the Compose file, without containers", () => {
  const defer = cleanup();

  it("has NATS settings and variables in which doctor finds nothing wrong", async () => {
    const folder = await scratchFolder(defer);
    const [port, monitor] = [await freePort(), await freePort()];
    // A password that starts like a number, as one in hex may.
    const compose = (await readFile(packagePath("deploy", "compose.yaml"), "utf8"))
      .replace(/\$\{\w+:[^}]*\}/g, "1e5".repeat(10))
      .replace("nats:4222", `127.0.0.1:${port}`)
      .replace("nats:8222", `127.0.0.1:${monitor}`);
    const { fleetlog, nats } = parse(compose).services;
    const settings = await readFile(packagePath("deploy", "nats.conf"), "utf8");
    await writeFile(join(folder, "nats.conf"), settings.replace("/data", "data"));
    const daemon = new Daemon({
      name: "nats",
      folder,
      command: await natsBinary(console.log),
      args: `-c nats.conf -a 127.0.0.1 -p ${port} -m ${monitor}`.split(" "),
      options: { cwd: folder, env: nats.environment },
      probe: async () => {},
    });
    defer(() => daemon.stop("SIGKILL"));
    await daemon.start();
    const here = { DATABASE_URL: await testDatabase(), FLEETLOG_PORT: `${await freePort()}` };
    const env = { ...fleetlog.environment, ...here };
    const server = new Launched(["serve"], { env });
    defer(() => server.stop("SIGKILL"));
    await server.ready();
    await eventually(async () => {
      const { stdout } = await runCommand("fleetlog", ["doctor"], { env });
      assert.match(stdout, /process records and \d+ more[\s\S]* ok, 0 to look at, 0 failed/);
    });
  });
});
