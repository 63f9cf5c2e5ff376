import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Doctor } from "../../../services/runtime/doctor.ts";
import { diskChecks, replicasCheck, syncCheck } from "../../../services/runtime/log-checks.ts";
import { freePort } from "../../../tools/dev/folder.ts";
import { runCommand } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { cleanup, query } from "../../support/servers.ts";
import { adminKey, deliver, startStack } from "../../support/stack.ts";

const troubles = ({ checks }) =>
  Object.fromEntries(
    checks.filter(({ status }) => status !== "ok").map((one) => [one.name, one.status]),
  );

describe("doctor", () => {
  const defer = cleanup(after);
  const services = ["records", "github", "projector"];
  let stack;
  const examine = (host = stack.host) => stack.as("admin", host.url).call({ path: "/v1/doctor" });
  const found = (diagnosis, name) => diagnosis.checks.find((check) => check.name === name);

  before(async () => {
    stack = await startStack(defer, { services, env: { FLEETLOG_QUOTA_GITHUB: "100KiB" } });
    Object.assign(stack.environment, { FLEETLOG_NATS_SYSTEM_URL: stack.nats.systemUrl });
  });

  it("warns that it cannot tell the sync mode, and finds nothing once it can", async () => {
    await eventually(async () =>
      assert.deepEqual(troubles(await examine()), { "sync mode": "warn" }),
    );
    await stack.restart();
    const env = { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: adminKey };
    const { code, stdout } = await runCommand("fleetlog", ["doctor"], { env });
    assert.equal(code, 0);
    assert.match(
      stdout,
      /^ok +nats +nats-server 2\.\d+.*\n(.*\n)+\n\d+ ok, 0 to look at, 0 failed\n$/,
    );
  });

  it("names a cluster that is down, and gathers from other processes, or says that it cannot", async () => {
    const kubeconfig = join(stack.nats.folder, "kubeconfig");
    const cluster = { server: `https://127.0.0.1:${await freePort()}` };
    const contexts = [{ name: "east", context: { cluster: "east", user: "me" } }];
    await writeFile(
      kubeconfig,
      JSON.stringify({
        clusters: [{ name: "east", cluster }],
        contexts,
        users: [{ name: "me", user: {} }],
      }),
    );
    const watcher = await stack.replica(["watcher"], { FLEETLOG_CLUSTERS: kubeconfig });
    const door = await stack.replica(["records"], { FLEETLOG_SERVICE_URL: watcher.url });
    assert.deepEqual(troubles(await examine(door)), { "cluster east": "fail" });
    await watcher.stop();
    assert.deepEqual(troubles(await examine(door)), {
      [`process ${new URL(watcher.url).host}`]: "fail",
    });
    await door.stop();
  });

  it("tells of a stream that is nearly full, of lag, and of a database from another log", async () => {
    await stack.host.stop();
    const host = await stack.replica(["github", "forensics"]);
    for (const _ of [1, 2, 3]) await deliver(host.url, "push", { body: "x".repeat(29_000) });
    const diagnosis = await examine(host);
    assert.deepEqual(troubles(diagnosis), { "stream GITHUB": "warn" });
    assert.match(found(diagnosis, "stream GITHUB").fix, /^raise FLEETLOG_QUOTA_GITHUB/);
    assert.match(found(diagnosis, "lag GITHUB").detail, /^3 commits and \d+ s behind$/);
    await query(
      stack.environment.DATABASE_URL,
      "update fleetlog.checkpoints set sequence = 9 where stream = 'CHAT'",
    );
    assert.equal(found(await examine(host), "lag CHAT").fix, "run fleetlog rebuild");
    await query(
      stack.environment.DATABASE_URL,
      "update fleetlog.checkpoints set sequence = 0 where stream = 'CHAT'",
    );
    stack.host = host;
  });

  it("still says what is wrong with NATS down, and with the server down too", async () => {
    await stack.nats.daemon.stop("SIGKILL");
    const env = { ...stack.environment, FLEETLOG_PORT: new URL(stack.url).port };
    const fromItsSettings = async () => {
      const { code, stdout } = await runCommand("fleetlog", ["doctor", "--json"], { env });
      assert.equal(code, 1);
      return JSON.parse(stdout);
    };
    const down = { nats: "fail", "sync mode": "warn" };
    assert.deepEqual(troubles(await fromItsSettings()), {
      ...down,
      "process github,forensics": "fail",
    });
    await stack.host.stop();
    await stack.nats.daemon.start();
    const direct = await fromItsSettings();
    assert.deepEqual(troubles(direct), { server: "fail", "stream GITHUB": "warn" });
    assert.equal(found(direct, "postgres").status, "ok");
  });

  it("runs live checks only when asked, and keeps credentials out of what they say", async () => {
    const doctor = new Doctor();
    const run = () => Promise.reject(new Error(`refused ghp_${"a1".repeat(18)}`));
    doctor.add({ name: "outside", live: true, fix: "renew it", run });
    assert.deepEqual(await doctor.examine({ live: false }), []);
    const [{ detail, ...rest }] = await doctor.examine({ live: true });
    assert.deepEqual(rest, { name: "outside", status: "fail", fix: "renew it" });
    assert.doesNotMatch(detail, /a1a1/);
  });

  it("judges copies, disks and sync mode", () => {
    const store = (rest) => [{ name: "RECORDS", copies: 3, leader: "a", behind: [], ...rest }];
    assert.deepEqual(
      [{}, { copies: 1 }, { behind: ["b"] }, { leader: undefined }].map(
        (one) => replicasCheck(store(one), true).status,
      ),
      ["ok", "warn", "warn", "fail"],
    );
    const server = (storage, sync_always = true) => ({
      server_name: "a",
      version: "2.11.0",
      jetstream: {
        config: { max_storage: 100, sync_always },
        stats: { storage, reserved_storage: 0 },
      },
    });
    assert.deepEqual(
      [79, 80, 98].map((used) => diskChecks(server(used))[0].status),
      ["ok", "warn", "fail"],
    );
    assert.deepEqual(
      [[server(0)], [server(0), new Error("down")], [server(0), server(0, false)]].map(
        (one) => syncCheck(one).status,
      ),
      ["ok", "warn", "fail"],
    );
  });
});
