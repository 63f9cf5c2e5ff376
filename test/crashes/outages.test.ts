import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { collect } from "../../tools/cli/output.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { eventually, times } from "../support/eventually.ts";
import { cleanup, query, testPostgres } from "../support/servers.ts";
import { append } from "../support/specification.ts";
import { allServices, deliver, request, startStack } from "../support/stack.ts";

describe("outages", () => {
  const defer = cleanup();
  let stack;
  const report = (entry, headers?) =>
    stack.write("detector", "incidents/a", append("symptoms", entry), headers);
  const outcome = ({ status, body }) => `${status} ${body.error}`;
  const entries = async () =>
    (await stack.admin.get("incidents/a")).fields.symptoms.entries.map(({ value }) => value);

  async function start(options) {
    stack = await startStack(defer, options);
    await stack.addIncidents();
  }

  function serve(...services) {
    const launched = new Launched(["serve", ...services], { env: stack.environment });
    defer(() => launched.stop("SIGKILL"));
    return launched;
  }

  it("without NATS, refuses writers, still answers SQL, and comes back by itself", async () => {
    await start({ services: allServices });
    await report("before");
    await stack.rows("select 1");
    await stack.nats.daemon.stop("SIGKILL");
    await eventually(async () =>
      assert.equal((await stack.call("nobody", "GET", "/readyz")).status, 503),
    );
    assert.equal(outcome(await report("during")), "503 LOG_UNAVAILABLE");
    assert.equal(outcome(await deliver(stack.url, "ping", {})), "503 LOG_UNAVAILABLE");
    assert.equal(
      outcome(await stack.call("operator", "GET", "/v1/records/incidents/a")),
      "503 LOG_UNAVAILABLE",
    );
    assert.equal((await stack.call("nobody", "GET", "/healthz")).status, 200);
    const { rows, current } = await stack.admin.sql("select value from record_history");
    assert.deepEqual({ rows, current }, { rows: [{ value: "before" }], current: false });
    const late = serve("records");
    await late.listening();
    await stack.nats.daemon.start();
    await late.ready();
    await eventually(async () => assert.equal((await report("after")).status, 200));
    assert.deepEqual(await entries(), ["before", "after"]);
    assert.equal((await stack.rows("select value from record_history")).length, 2);
  });

  it("with NATS frozen, claims no success, and a repeat with the key writes once", async () => {
    await start();
    await report("before");
    process.kill(stack.nats.daemon.pid, "SIGSTOP");
    const send = () => report("unsure", { "idempotency-key": "k" });
    assert.equal(outcome(await send()), "503 OUTCOME_UNKNOWN");
    process.kill(stack.nats.daemon.pid, "SIGCONT");
    await eventually(async () => assert.equal((await send()).status, 200));
    assert.deepEqual(await entries(), ["before", "unsure"]);
  });

  it("with one stream full, refuses its inputs, drops nothing, and takes record writes", async () => {
    await start({ services: allServices, env: { FLEETLOG_QUOTA_GITHUB: "100KiB" } });
    const answers = [];
    for (let index = 0; index < 5; index++)
      answers.push(await deliver(stack.url, "push", { body: "x".repeat(30_000) }));
    assert.deepEqual(
      answers.map(({ body }) => body.error),
      [undefined, undefined, undefined, "LOG_FULL", "LOG_FULL"],
    );
    assert.equal((await report("still")).status, 200);
    assert.deepEqual(await stack.rows("select count(*) from github_deliveries"), [{ count: 3 }]);
  });

  it("without Postgres, goes on, and catches up even if it comes back empty", async () => {
    const postgres = await testPostgres(defer);
    await start({ services: allServices, env: { DATABASE_URL: postgres.url } });
    await report("before");
    await stack.rows("select 1");
    await postgres.daemon.stop("SIGQUIT");
    await stack.restart();
    assert.equal((await report("during")).status, 200);
    assert.equal((await deliver(stack.url, "ping", {})).status, 200);
    assert.equal((await collect(stack.admin.history("incidents/a"))).length, 2);
    assert.equal((await collect(stack.admin.replay({ stream: "GITHUB" }))).length, 1);
    await assert.rejects(stack.rows("select 1"), { status: 503, code: "DATABASE_UNAVAILABLE" });
    await assert.rejects(collect(stack.admin.rebuild()), {
      status: 503,
      code: "DATABASE_UNAVAILABLE",
    });
    const counts =
      "select (select count(*) from record_history) as writes, count(*) from github_deliveries";
    await postgres.daemon.start();
    assert.deepEqual(await stack.rows(counts), [{ writes: 2, count: 1 }]);
    const maintenance = postgres.url.replace(/fleetlog$/, "postgres");
    await query(maintenance, "drop database fleetlog with (force)");
    await query(maintenance, "create database fleetlog");
    assert.deepEqual(await stack.rows(counts), [{ writes: 2, count: 1 }]);
  });

  it("refuses large bodies beyond what it may hold, and takes them again afterwards", async () => {
    await start({ services: ["records", "github"] });
    const headers = { "x-hub-signature-256": `sha256=${"0".repeat(64)}` };
    const piece = randomBytes(24_000_000);
    const uploads = times(8, () =>
      httpRequest(`${stack.url}/webhooks/github`, { method: "POST", headers }).on(
        "error",
        () => {},
      ),
    );
    for (const upload of uploads) upload.write(piece);
    const [refused] = await Promise.race(uploads.map((upload) => once(upload, "response")));
    assert.deepEqual([refused.statusCode, refused.headers["retry-after"]], [429, "1"]);
    assert.equal((await report("x".repeat(100_000))).status, 200);
    for (const upload of uploads) upload.destroy();
    await eventually(async () =>
      assert.equal(
        (await deliver(stack.url, "push", { body: "x".repeat(20_000_000) })).status,
        200,
      ),
    );
  });

  it("on SIGTERM, answers what it has taken, ends watches and exits cleanly", async () => {
    await start({ services: allServices });
    const launched = serve();
    const url = await launched.ready();
    const watch = request(url, stack.token("operator"), "GET", "/v1/watch/incidents?after=0");
    const acknowledged = [];
    const writers = times(16, async (writer) => {
      for (let index = 0; ; index++) {
        const write = append("symptoms", `${writer}-${index}`);
        const answer = await request(
          url,
          stack.token("detector"),
          "POST",
          "/v1/records/incidents/a/writes",
          write,
        ).catch(() => {});
        if (!answer) return;
        assert.equal(answer.status, 200);
        acknowledged.push(write.entry);
      }
    });
    await eventually(() => assert.ok(acknowledged.length > 200));
    assert.equal(await launched.stop("SIGTERM"), 0);
    await Promise.all(writers);
    assert.equal((await watch).status, 200);
    assert.deepEqual((await entries()).sort(), acknowledged.sort());
  });
});
