import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { importLog } from "../../../streams/import.ts";
import { Appender, EffectFailure, headOf, Reactor } from "../../../streams/index.ts";
import { collect } from "../../../tools/cli/output.ts";
import { Client } from "../../../tools/client/index.ts";
import { ExportFile } from "../../../tools/forensics/export-file.ts";
import { runCommand } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { clusterEvent, playIncident, startFleet } from "../../support/incident.ts";
import { cleanup, logger, openLog, query, scratchFolder, testNats } from "../../support/servers.ts";
import { append, set } from "../../support/specification.ts";
import { deliver, openClass } from "../../support/stack.ts";

const secret = 'hunter2"\\é-horse';
/** No spelling of the secret leaves this out. */
const telltale = /hunter2/;

describe("masks and backups", () => {
  const defer = cleanup(after);
  let stack;
  let record;
  let folder;
  let backup;
  const fleetlog = (on, words, input?) =>
    runCommand("fleetlog", words, {
      env: { FLEETLOG_URL: on.url, FLEETLOG_TOKEN: on.token("admin") },
      input,
    });
  const importInto = (nats, file) =>
    runCommand("fleetlog", ["import", file, "--json"], { env: { NATS_URL: nats.url } });
  const mask = (body, name = "admin") =>
    stack.call(name, "POST", "/v1/masks", { why: "leaked", ...body });
  const serving = (on) =>
    eventually(async () => {
      on.host.assertReady();
      await on.rows("select 1");
    });

  function pager(log, ensure) {
    const plan = ({ id }) => [{ key: id, target: id, input: null }];
    const reactor = new Reactor(log, {
      name: "pager",
      stream: "AUDIT",
      types: ["page"],
      plan,
      ensure,
    });
    defer(() => reactor.stop());
    return eventually(() => reactor.assertReady()).then(() => reactor);
  }
  const page = (log, id) =>
    new Appender(log, "AUDIT").append("audit.test", {
      id,
      source: "test",
      type: "page",
      actor: "test",
    });

  async function everyTable(on) {
    const url = on.environment.DATABASE_URL;
    const tables = await query(
      url,
      "select tablename from pg_tables where schemaname = 'fleetlog'",
    );
    return query(
      url,
      tables
        .map(({ tablename }) => `select t::text from fleetlog.${tablename} t`)
        .join(" union all "),
    );
  }

  async function everyRead(on) {
    const watching = on.admin.watch("notes/a", { after: "0", refusals: true });
    const reads = await Promise.all([
      on.admin.get("notes/a"),
      Array.fromAsync(on.admin.list("notes")),
      Array.fromAsync(on.admin.history("notes/a")),
      Array.fromAsync(on.admin.history("brief/gone")),
      collect(watching, 3),
      on.admin.call({ path: "/v1/records/notes/a/past?at=9999" }),
      on.admin.call({ path: "/v1/timeline/notes/a" }),
      Array.fromAsync(on.admin.replay()),
      on.call("admin", "GET", "/v1/export"),
      on.rows("select 1").then(() => everyTable(on)),
    ]);
    return reads.map((read) => telltale.test(JSON.stringify(read)));
  }

  before(async () => {
    folder = await scratchFolder(defer);
    backup = join(folder, "backup.jsonl");
    stack = await startFleet(defer);
    record = await playIncident(stack, defer);
    await stack.addKeys("writer", "fired");
    await stack.admin.revokeKeys("fired");
    const fields = { status: { type: "string" }, notes: { type: "append" } };
    await stack.admin.applyClass(openClass("notes", fields));
    await stack.admin.applyClass(openClass("brief", fields, { ttl: { after: "100ms" } }));
    await stack.write("writer", "brief/gone", set("status", secret));
    await stack.write("writer", "notes/a", set("status", `is ${secret}`));
    await stack.write("writer", "notes/a", append("notes", { [secret]: JSON.stringify([secret]) }));
    await stack.write("writer", "notes/a", set("status", secret, { expected_version: 7 }));
    await deliver(stack.url, "ping", { zen: secret, padding: "x ".repeat(300_000) });
    await clusterEvent(stack, "shop/other-0", "Unhealthy", `probe said ${secret}`);
    const awaited = "select from events where type like '%evicted%' or workload = 'other'";
    // The eviction, the cluster's event and triage's decision on it.
    await eventually(async () => assert.equal((await stack.rows(awaited)).length, 3));
  });

  describe("a mask", () => {
    it("is refused where it would break the log, or give the secret away", async () => {
      for (const text of [
        "planned_action",
        "apikey:diagnoser",
        "expected_version",
        "completed",
        record,
      ]) {
        assert.equal((await mask({ secret: text })).body.error, "NOT_MASKABLE", text);
      }
      for (const body of [
        { secret: "short" },
        { secret: "*********" },
        { secret, why: `hide ${secret}` },
      ]) {
        const { status, body: answer } = await mask(body);
        assert.deepEqual([status, telltale.test(answer.message)], [400, false]);
      }
      const { token } = await stack.admin.createKey("operator-only", ["operate"]);
      const asking = new Client(stack.url, { token }).call({
        method: "POST",
        path: "/v1/masks",
        body: { secret, why: "x" },
      });
      await assert.rejects(asking, { status: 403 });
    });

    it("hides a secret from every reader, on every replica, and says who did that", async () => {
      const other = await stack.replica(["records"]);
      const { body: found } = await mask({ secret, dry_run: true });
      assert.deepEqual(Object.keys(found.subjects).sort(), [
        ...[
          "cluster.prod.events",
          "decisions.triage.0",
          "github._._.ping",
          "kslate.brief",
          "kslate.notes",
        ],
      ]);
      assert.deepEqual(await everyRead(stack), Array(10).fill(true));
      const { stdout } = await fleetlog(stack, ["mask", "--why", "leaked"], `\ufeff${secret}\r\n`);
      assert.match(stdout, new RegExp(`Masked it in ${found.occurrences} places`));
      assert.deepEqual(await everyRead(stack), Array(10).fill(false));
      await eventually(async () => {
        const { value } = (await stack.as("admin", other.url).get("notes/a")).fields.status;
        assert.match(value, /^is \[MASKED\]\*+$/);
      });
      await other.stop();
      assert.deepEqual(await stack.rows("select author, why, occurrences from masks"), [
        { author: "apikey:admin", why: "leaked", occurrences: found.occurrences },
      ]);
      assert.equal((await mask({ secret })).body.occurrences, 0);
    });

    it("holds through a restart and a rebuild", async () => {
      await stack.restart();
      await Array.fromAsync(stack.admin.rebuild());
      assert.deepEqual(await everyRead(stack), Array(10).fill(false));
    });
  });

  describe("an import", () => {
    let events;
    let target;

    before(async () => {
      const { log } = stack.host.runtime;
      const reactor = await pager(log, () =>
        Promise.reject(new EffectFailure("busy", { afterMs: 300 })),
      );
      await page(log, "pending");
      await eventually(async () =>
        assert.notDeepEqual(
          await stack.rows("select from events where type like '%effect.failed%'"),
          [],
        ),
      );
      await reactor.stop();
      await page(log, "unread");
      events = await Array.fromAsync(stack.admin.replay());
      assert.equal((await fleetlog(stack, ["export", "-o", backup])).code, 0);
      target = await startFleet(defer);
      await target.addKeys("newcomer");
      await serving(target);
    });

    it("changes nothing for a damaged file, or in an install that is not empty", async () => {
      const cut = join(folder, "cut.jsonl");
      writeFileSync(cut, readFileSync(backup).subarray(0, -200));
      const [damaged, occupied] = await Promise.all([
        importInto(target.nats, cut),
        importInto(stack.nats, backup),
      ]);
      assert.match(damaged.stderr, /cut\.jsonl: it is cut short/);
      assert.match(occupied.stderr, /not empty/);
      for (const one of [stack, target]) one.host.assertReady();
    });

    it("restores the same state under running servers, and fires no reactor", async () => {
      const paged = [];
      await pager(target.host.runtime.log, async ({ key }) => void paged.push(key));
      assert.equal(JSON.parse((await importInto(target.nats, backup)).stdout).effects_given_up, 1);
      await serving(target);
      const restored = await Array.fromAsync(target.admin.replay());
      const known = new Set(events.map(({ id }) => id));
      assert.deepEqual(
        restored.filter(({ id }) => known.has(id)),
        events,
      );
      assert.deepEqual(
        restored
          .filter(({ id, type }) => !known.has(id) && !/token|trail/.test(type))
          .map(({ type }) => type),
        ["fleetlog.key.created.v1", "fleetlog.effect.failed.v1"],
      );
      for (const view of [
        "record_fields",
        "record_history",
        "k8s_events",
        "tasks",
        "github_deliveries",
        "masks",
      ]) {
        const all = `select v::text from ${view} v order by 1`;
        assert.deepEqual(await target.rows(all), await stack.rows(all), view);
      }
      assert.deepEqual(await target.admin.read(record), await stack.admin.read(record));
      await page(target.host.runtime.log, "new");
      await eventually(() => assert.deepEqual(paged, ["new"]));
    });

    it("keeps the keys of both, the archive, and triage's memory", async () => {
      const writer = stack.as("writer", target.url);
      assert.equal((await writer.write("notes/a", append("notes", "more"))).version, 2);
      await assert.rejects(writer.write("brief/gone", set("status", "x")), {
        code: "RECORD_ARCHIVED",
      });
      await assert.rejects(stack.as("fired", target.url).whoami(), { message: /revoked/ });
      assert.equal((await target.as("newcomer").whoami()).identity, "apikey:newcomer");
      await clusterEvent(target, "shop/fresh-0", "OOMKilled", "out of memory");
      await eventually(async () =>
        assert.equal((await Array.fromAsync(target.admin.list("incidents"))).length, 2),
      );
    });

    it("leaves a masked secret nowhere on disk", () => {
      const holds = ({ nats }) =>
        readdirSync(nats.folder, { recursive: true })
          .map((name) => join(nats.folder, name))
          .some(
            (path) =>
              path.endsWith(".blk") &&
              statSync(path).isFile() &&
              telltale.test(readFileSync(path, "latin1")),
          );
      assert.deepEqual([holds(stack), holds(target)], [true, false]);
    });

    it("keeps servers out of one that died halfway, until it is run again", async () => {
      const nats = await testNats(defer);
      const log = await openLog(defer, nats.url);
      const file = new ExportFile(backup);
      async function* half() {
        yield (await Array.fromAsync(file.items())).flat().slice(0, 20);
        throw new Error("killed");
      }
      const { header } = await file.check();
      await assert.rejects(importLog(log.options, logger, { header, items: half() }), /killed/);
      await eventually(() =>
        assert.throws(() => log.assertConnected(), /run fleetlog import again/),
      );
      await importLog(log.options, logger, { header, items: file.items() });
      const { last } = await eventually(() => headOf(log, "RECORDS"));
      assert.equal(last, header.streams.RECORDS.last);
    });

    it("keeps the sequences of a stream whose start has expired", async () => {
      const to = await testNats(defer);
      const file = new ExportFile(backup);
      const { header } = await file.check();
      header.streams.CLUSTER.first = 2;
      Object.assign(header.streams.CHAT, { first: header.streams.CHAT.last + 1 });
      const expired = ({ stream, sequence }) =>
        stream === "CHAT" || (stream === "CLUSTER" && sequence < 4);
      const items = [
        (await Array.fromAsync(file.items())).flat().filter(([item]) => !expired(item)),
      ];
      await importLog({ url: to.url, replicas: 1, streams: {} }, logger, { header, items });
      const log = await openLog(defer, to.url);
      for (const stream of ["CLUSTER", "CHAT"]) {
        const { logId: log_id, first, last } = await headOf(log, stream);
        assert.deepEqual({ log_id, first, last }, header.streams[stream]);
      }
    });

    it("of one incident gives its record and timeline, and nothing is decided again", async () => {
      const file = join(folder, "incident.jsonl");
      await fleetlog(stack, ["export", record, "-o", file]);
      const nats = await testNats(defer);
      assert.equal((await importInto(nats, file)).code, 0);
      const laptop = await startFleet(defer, { NATS_URL: nats.url });
      await clusterEvent(laptop, "shop/fresh-0", "Unhealthy", "after the import");
      await eventually(async () =>
        assert.equal(
          (await laptop.rows("select from triage_decisions where workload = 'fresh'")).length,
          1,
        ),
      );
      const told = async (on) =>
        (await on.admin.call({ path: `/v1/timeline/${record}?all=true` })).entries.map(
          ({ id, summary }) => [id, summary],
        );
      assert.deepEqual(await told(laptop), await told(stack));
      assert.deepEqual(await Array.fromAsync(laptop.admin.list("incidents")), [
        await stack.admin.get(record),
      ]);
    });
  });
});
