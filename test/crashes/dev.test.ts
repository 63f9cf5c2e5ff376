import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import { createConnection } from "node:net";
import { join } from "node:path";
import { connect } from "nats";
import { collect } from "../../tools/cli/output.ts";
import { Client } from "../../tools/client/index.ts";
import { stopLeftover } from "../../tools/dev/daemon.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { runCommand } from "../support/cli.ts";
import { eventually, times } from "../support/eventually.ts";
import { cleanup, query, scratchFolder } from "../support/servers.ts";
import { append } from "../support/specification.ts";
import { deliver, request } from "../support/stack.ts";

describe("fleetlog dev", () => {
  const defer = cleanup();
  let folder;

  function launch(...words) {
    const launched = new Launched(["dev", "--data", folder, "--port", "0", ...words]);
    defer(() => launched.stop());
    return launched;
  }
  const pidOf = (name) => Number(readFileSync(join(folder, `${name}.pid`), "utf8"));
  const serversAreGone = async ({ natsUrl, databaseUrl }) => {
    // By plain sockets: a client that reaches a server as it stops waits out its whole timeout.
    for (const url of [natsUrl, databaseUrl]) {
      const socket = createConnection(Number(new URL(url).port), "127.0.0.1");
      const connected = once(socket, "connect").finally(() => socket.destroy());
      await assert.rejects(connected, { code: "ECONNREFUSED" });
    }
  };

  beforeEach(async () => {
    // Inside a folder that only its owner can enter, which matters when that is root.
    folder = join(await scratchFolder(defer), "with space");
    defer(() => Promise.all(["nats", "postgres"].map((name) => stopLeftover(folder, name))));
  });

  it("plays the demo, keeps strangers and a second start out, and stops all on Ctrl-C", async () => {
    const launched = launch("--demo");
    const dev = await launched.devFile(folder);
    await launched.until(() => launched.output.includes("Ctrl-C"));
    assert.deepEqual(JSON.parse(/^{$.*^}$/ms.exec(launched.output)[0]), {
      error: "STALE_PREMISE",
      record: "incidents/inc-4471",
      field: "actions_taken",
      current_version: 0,
      current_author: null,
      moved: [
        {
          field: "planned_action",
          your_version: 1,
          current_version: 2,
          current_author: "apikey:diagnoser",
          current_evidence: "hypotheses@2",
        },
      ],
    });
    const env = { FLEETLOG_DATA: folder };
    assert.match(
      (await runCommand("kslate", ["list", "incidents", "--as", "operator"], { env })).stdout,
      /inc-4471 +resolved/,
    );
    const [, ticket] = /\/console\/records\/incidents\/inc-4471#link=(\S+)/.exec(launched.output);
    const session = await request(dev.url, undefined, "POST", "/console/auth/link", { ticket });
    const get = async (path) => (await request(dev.url, session.body.token, "GET", path)).body;
    const kinds = (await get("/v1/timeline/incidents/inc-4471")).entries.map(({ kind }) => kind);
    for (const kind of ["cluster", "chat", "write", "refusal"])
      assert.ok(kinds.includes(kind), kind);
    assert.equal((await get("/v1/records/incidents")).records.length, 1);
    assert.equal(statSync(join(folder, "dev.json")).mode & 0o777, 0o600);
    assert.equal(
      JSON.parse(readFileSync(join(folder, "nats.conf"), "utf8")).jetstream.sync_interval,
      "always",
    );
    assert.match(
      await (await fetch(dev.metricsUrl)).text(),
      /fleetlog_record_refusals_total{code="STALE_PREMISE"} 1/,
    );
    await assert.rejects(connect({ servers: new URL(dev.natsUrl).host }), {
      code: "AUTHORIZATION_VIOLATION",
    });
    await assert.rejects(query(dev.databaseUrl.replace(/:\w+@/, ":wrong@"), "select 1"), {
      code: "28P01",
    });
    const second = launch();
    assert.equal(await second.exited, 1);
    assert.match(second.output, new RegExp(`already running .*process ${dev.pid}`));
    assert.equal(existsSync(join(folder, "dev.json")), true);
    assert.equal(await launched.stop("SIGINT"), 0);
    await serversAreGone(dev);
    assert.equal(existsSync(join(folder, "dev.json")), false);
  });

  it("loses no acknowledged write or webhook to kill -9 under load, and recovers by itself", async () => {
    const acknowledged = { writes: [], deliveries: [] };
    for (const victims of [[], ["nats", "postgres"], ["nats"]]) {
      const launched = launch();
      const dev = await launched.devFile(folder);
      const before = acknowledged.writes.length;
      const load = times(16, async (writer) => {
        for (let index = 0; ; index++) {
          const id = `${dev.pid}-${writer}-${index}`;
          const sent =
            writer % 4
              ? request(
                  dev.url,
                  dev.keys.detector,
                  "POST",
                  `/v1/records/incidents/r${writer}/writes`,
                  append("symptoms", id),
                )
              : deliver(dev.url, "ping", {}, { id, secret: dev.webhookSecret });
          if ((await sent.catch(() => {}))?.status !== 200) return;
          acknowledged[writer % 4 ? "writes" : "deliveries"].push(id);
        }
      });
      await eventually(() => assert.ok(acknowledged.writes.length > before + 400));
      for (const name of victims) process.kill(pidOf(name), "SIGKILL");
      await launched.stop("SIGKILL");
      await Promise.all(load);
    }
    const launched = launch();
    const dev = await launched.devFile(folder);
    const admin = new Client(dev.url, { token: dev.keys.admin });
    const inRecords = (await collect(admin.list("incidents"))).flatMap(({ fields }) =>
      fields.symptoms.entries.map(({ value }) => value),
    );
    const column = async (text) =>
      (await admin.sql(text, { limit: 100_000 })).rows.map((row) => Object.values(row)[0]);
    const delivered = await column("select delivery_id from github_deliveries");
    assert.deepEqual(
      acknowledged.writes.filter((id) => !inRecords.includes(id)),
      [],
    );
    assert.deepEqual(
      acknowledged.deliveries.filter((id) => !delivered.includes(id)),
      [],
    );
    assert.equal(new Set(inRecords).size, inRecords.length);
    assert.deepEqual((await column("select value from record_history")).sort(), inRecords.sort());
    // Nor do its servers outlive it.
    await launched.stop("SIGKILL");
    await eventually(() => serversAreGone(dev));
  });

  it("starts a server again that has died", async () => {
    const dev = await launch().devFile(folder);
    for (const name of ["nats", "postgres"]) process.kill(pidOf(name), "SIGKILL");
    await new Client(dev.url, { token: dev.keys.detector }).write(
      "incidents/a",
      append("symptoms", "x"),
    );
    const admin = new Client(dev.url, { token: dev.keys.admin });
    assert.deepEqual((await admin.sql("select id from records")).rows, [{ id: "a" }]);
  });
});
