import assert from "node:assert/strict";
import { join } from "node:path";
import { inspectStore, storeNames } from "../../streams/index.ts";
import { Client } from "../../tools/client/index.ts";
import { startCluster } from "../../tools/dev/cluster.ts";
import { runCommand } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { playIncident, startFleet } from "../support/incident.ts";
import { cleanup, openLog, scratchFolder } from "../support/servers.ts";
import { append } from "../support/specification.ts";

describe("an import into three JetStream nodes", () => {
  const defer = cleanup();

  it("is taken up by every replica that is running, and keeps three copies", async () => {
    const folder = await scratchFolder(defer);
    const file = join(folder, "backup.jsonl.gz");
    const stack = await startFleet(defer);
    const record = await playIncident(stack, defer);
    const env = { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: stack.token("admin") };
    await runCommand("fleetlog", ["export", "-o", file], { env });
    const cluster = await startCluster({ folder: await scratchFolder(defer), say: console.log });
    defer(cluster.stop);
    const imported = await runCommand("fleetlog", ["import", file], {
      env: { NATS_URL: cluster.nats.url },
    });
    assert.deepEqual([imported.code, imported.stderr], [0, ""]);
    const timeline = { path: `/v1/timeline/${record}` };
    const { entries } = await stack.admin.call(timeline);
    for (const { url } of cluster.replicas) {
      const admin = new Client(url, { token: cluster.adminKey });
      await eventually(async () => assert.deepEqual((await admin.call(timeline)).entries, entries));
      assert.deepEqual(await admin.read(record), await stack.admin.read(record));
    }
    const detector = new Client(cluster.replicas[0].url, { token: stack.token("detector") });
    assert.equal((await detector.write("incidents/next", append("symptoms", "x"))).version, 1);
    const log = await openLog(defer, cluster.nats.url);
    for (const name of storeNames) assert.equal((await inspectStore(log, name)).copies, 3, name);
  });
});
