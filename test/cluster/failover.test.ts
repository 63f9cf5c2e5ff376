import assert from "node:assert/strict";
import { Appender, inspectStore, storeNames } from "../../streams/index.ts";
import { Client } from "../../tools/client/index.ts";
import { startCluster } from "../../tools/dev/cluster.ts";
import { natsBinary } from "../../tools/dev/nats-binary.ts";
import { startNatsCluster } from "../../tools/dev/nats-cluster.ts";
import { serviceNames } from "../../tools/service-names.ts";
import { runCommand } from "../support/cli.ts";
import { startLoad } from "../support/cluster-load.ts";
import { eventually } from "../support/eventually.ts";
import { cleanup, openLog, scratchFolder } from "../support/servers.ts";
import { set } from "../support/specification.ts";
import { openClass } from "../support/stack.ts";

function whole(log) {
  return eventually(async () => {
    const stores = await Promise.all(storeNames.map((name) => inspectStore(log, name)));
    assert.deepEqual(
      stores.filter(({ copies, behind }) => copies < 3 || behind.length > 0),
      [],
    );
  }, 60_000);
}

describe("three JetStream nodes and two replicas of each service, under load", () => {
  const defer = cleanup(after);
  let cluster;
  let admin;
  let log;
  let load;

  before(async () => {
    cluster = await startCluster({ folder: await scratchFolder(defer), say: console.log });
    defer(cluster.stop);
    log = await openLog(defer, cluster.nats.url);
    admin = new Client(cluster.replicas[0].url, { token: cluster.adminKey });
    const fields = { plan: { type: "string", mode: "versioned" }, actions: { type: "append" } };
    await admin.applyClass(openClass("plans", fields));
    const { token } = await admin.createKey("writer");
    const writer = new Client(cluster.replicas[0].url, { token });
    await writer.write("plans/shared", set("plan", "first", { expected_version: 0 }));
    await whole(log);
    load = startLoad(cluster, token);
    defer(load.stop);
    await load.secondsUntilTaken();
  });

  it("takes every kind of write again after the stream leader's death", async () => {
    const { leader } = await inspectStore(log, "RECORDS");
    const { daemon } = cluster.nats.nodes.find(({ name }) => name === leader);
    await daemon.stop("SIGKILL");
    const seconds = await load.secondsUntilTaken();
    console.log(`      ${leader} killed: ${seconds.toFixed(1)} s`);
    await daemon.start();
    await whole(log);
    await load.secondsUntilTaken();
    assert.notEqual((await inspectStore(log, "RECORDS")).leader, undefined);
  });

  it("goes on taking them while a replica of each service is killed in turn", async () => {
    for (const service of serviceNames) {
      const replica = cluster.replicas.find((one) => one.service === service);
      await replica.kill();
      await assert.doesNotReject(load.secondsUntilTaken(replica), `without ${service}`);
      await replica.start();
    }
    await load.secondsUntilTaken();
  });

  it("is found whole by doctor, from any one process", async () => {
    await eventually(async () => {
      const { status, checks } = await admin.call({ path: "/v1/doctor" });
      assert.deepEqual(
        checks.filter((check) => check.status !== "ok"),
        [],
      );
      assert.equal(status, "ok");
    });
  });

  async function assertAllKept() {
    const queries = {
      plans:
        "value #>> '{}' as id from record_history where field = 'plan' and outcome = 'accepted'",
      actions:
        "value #>> '{}' as id from record_history where field = 'actions' and outcome = 'accepted'",
      webhooks: "delivery_id as id from github_deliveries",
      alerts: "name as id from alerts",
      messages: "request as id from tasks",
    };
    for (const [kind, query] of Object.entries(queries)) {
      const { rows } = await admin.sql(`select ${query}`, { limit: 100_000 });
      const stored = new Set(rows.map(({ id }) => id));
      const lost = load.acknowledged[kind].filter((id) => !stored.has(id));
      assert.deepEqual(
        { kind, lost, twice: rows.length - stored.size },
        { kind, lost: [], twice: 0 },
      );
    }
  }

  it("has every acknowledged input once, in SQL and again after a rebuild from the log", async () => {
    await load.stop();
    console.log(`      ${Object.values(load.acknowledged).flat().length} inputs acknowledged`);
    await assertAllKept();
    const env = { FLEETLOG_URL: cluster.replicas[0].url, FLEETLOG_TOKEN: cluster.adminKey };
    const rebuilt = await runCommand("fleetlog", ["rebuild"], { env });
    assert.equal(rebuilt.code, 0, rebuilt.stderr);
    await assertAllKept();
  });

  it("has accepted no stale write, though it was offered many", async () => {
    assert.ok(load.refused.has("VERSION_CONFLICT") && load.refused.has("STALE_PREMISE"));
    const { rows } = await admin.sql(
      `select field, expected_version, based_on from record_history
       where outcome = 'accepted' order by sequence, index`,
      { limit: 100_000 },
    );
    let version = 0;
    const stale = rows.filter((write) =>
      write.field === "plan"
        ? write.expected_version !== version++
        : write.based_on[0] !== `plan@${version}`,
    );
    assert.deepEqual(stale, []);
    assert.ok(version > load.acknowledged.plans.length);
  });
});

describe("a JetStream cluster", () => {
  const defer = cleanup();

  it("gives streams the copies that they lack, and keeps what they hold", async () => {
    const folder = await scratchFolder(defer);
    const { url } = await startNatsCluster(await natsBinary(console.log), folder, defer);
    const single = await openLog(defer, url);
    const input = { id: "one", source: "test", type: "test", actor: "test", data: {} };
    await new Appender(single, "GITHUB").append("github.a.b.ping", input);
    await single.close();
    const log = await openLog(defer, url, {}, { replicas: 3 });
    await whole(log);
    assert.equal((await inspectStore(log, "GITHUB")).lastSequence, 1);
  });
});
