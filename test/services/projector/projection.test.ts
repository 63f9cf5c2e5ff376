import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import pg from "pg";
import { headOf } from "../../../streams/index.ts";
import { collect } from "../../../tools/cli/output.ts";
import { eventually, times } from "../../support/eventually.ts";
import { cleanup, query, testNats } from "../../support/servers.ts";
import { append, claim, set } from "../../support/specification.ts";
import { allServices, deliver, openClass, startStack } from "../../support/stack.ts";

const views = [
  "events",
  "records",
  "record_fields",
  "record_history",
  "record_classes",
  "github_deliveries",
  "parked_events",
  "triage_decisions",
];

describe("the read models", () => {
  const defer = cleanup();
  let stack;

  async function start(env = {}) {
    stack = await startStack(defer, { services: allServices, env });
    await stack.addIncidents();
  }

  const report = (id, entry) =>
    stack.as("detector").write(`incidents/${id}`, append("symptoms", entry));
  const count = async (view) => (await stack.rows(`select count(*) from ${view}`))[0].count;
  const everything = () =>
    Promise.all(views.map((view) => stack.rows(`select v::text from ${view} v order by 1`)));
  const rebuild = async () => (await collect(stack.admin.rebuild())).at(-1);

  /** Writes until the function that it gives is called, which says how many were acknowledged. */
  function keepWriting() {
    let writing = true;
    let written = 0;
    const writers = times(4, async (id) => {
      for (; writing; written++) await report(id, "x");
    });
    return async () => {
      writing = false;
      await Promise.all(writers);
      return written;
    };
  }

  it("are the same after a rebuild", async () => {
    await start();
    await stack.addKeys("writer");
    const fields = { status: { type: "any", mode: "soft" }, job: { type: "task", lease: "100ms" } };
    await stack.admin.applyClass(openClass("brief", fields, { ttl: { after: "500ms" } }));
    for (let round = 0; round < 4; round++) {
      await Promise.all(
        times(20, (id) =>
          stack.write("writer", `brief/${id}`, {
            writes: [set("status", `${round}\0${randomBytes(3000).toString("hex")}`), claim("job")],
          }),
        ),
      );
      await Promise.all(
        times(10, (id) => deliver(stack.url, "ping", { round }, { id: `d${id + round}` })),
      );
      await stack.rows("select 1");
    }
    await eventually(async () => {
      const text =
        "select coalesce(sum(jsonb_array_length(data -> 'ids')), 0) as evicted from events";
      assert.deepEqual(await stack.rows(text), [{ evicted: 20 }]);
    });
    const live = await everything();
    assert.deepEqual(
      [
        await count("records where archived"),
        await count("github_deliveries"),
        await count("parked_events"),
      ],
      [20, 13, 0],
    );
    assert.equal((await rebuild()).phase, "done");
    assert.deepEqual(await everything(), live);
  });

  it("answer queries and take writes all through a rebuild, which keeps users' own views", async () => {
    await start();
    await stack.rows("select 1");
    await query(
      stack.environment.DATABASE_URL,
      "create view mine as select count(*)::int from record_history",
    );
    const stopWriting = keepWriting();
    let rebuilding = true;
    const rebuilt = rebuild()
      .then(rebuild)
      .finally(() => {
        rebuilding = false;
      });
    for (let last = 0; rebuilding;) {
      const now = await count("record_history");
      assert.ok(now >= last, "a query saw fewer rows than the one before");
      last = now;
    }
    assert.equal((await rebuilt).phase, "done");
    const written = await stopWriting();
    assert.equal(await count("record_history"), written);
    assert.deepEqual(await query(stack.environment.DATABASE_URL, "select * from mine"), [
      { count: written },
    ]);
  });

  it("are rebuilt by one rebuild at a time, which gives way to a running query", async () => {
    await start();
    await stack.rows("select 1");
    const reader = new pg.Client((await stack.admin.sqlLogin()).url);
    await reader.connect();
    defer(() => reader.end());
    await reader.query("begin; select * from events");
    const steps = stack.admin.rebuild();
    while ((await steps.next()).value.phase !== "swapping");
    const other = await stack.replica(["projector"]);
    for (const url of [stack.url, other.url]) {
      await assert.rejects(collect(stack.as("admin", url).rebuild()), { code: "REBUILD_RUNNING" });
    }
    assert.equal(await count("record_classes"), 1);
    await reader.query("commit");
    assert.equal((await collect(steps)).at(-1).phase, "done");
  });

  it("get each event once from competing projectors", async () => {
    await start();
    const stopWriting = keepWriting();
    await Promise.all(times(2, () => stack.replica(["projector"])));
    await eventually(async () => assert.ok((await count("events")) > 2500));
    const written = await stopWriting();
    assert.deepEqual([await count("record_history"), await count("parked_events")], [written, 0]);
  });

  it("park what cannot be projected, and go on with the rest", async () => {
    await start();
    const event = (id, rest) => ({
      specversion: "1.0",
      id,
      source: "test",
      type: "x",
      time: "2027-01-01T00:00:00Z",
      actor: "test",
      ...rest,
    });
    const batch = [
      event("good"),
      { not: "an event" },
      event("unindexable", { correlationid: randomBytes(9000).toString("hex") }),
      event("shapeless", { type: "fleetlog.github.delivered.v1" }),
      event("bodiless", { dataref: `urn:sha256:${"0".repeat(64)}` }),
      event("timeless", { time: "0000-01-01T00:00:00Z" }),
      event("also good"),
    ];
    const { client } = stack.host.runtime.log.session;
    await client.publish("github.a.b.c", "\0 not JSON");
    await client.publish("github.a.b.c", JSON.stringify(batch));
    assert.deepEqual(
      await stack.rows("select id from events where stream = 'GITHUB' order by index"),
      [{ id: "good" }, { id: "also good" }],
    );
    const parked = await stack.rows(
      "select sequence || '.' || index || ' ' || reason as line from parked_events order by 1",
    );
    assert.match(
      parked.map(({ line }) => line).join("\n"),
      /^1.0 not JSON.*\n2.1 not an event.*\n2.2 its correlationid.*\n2.3 .*\n2.4 the payload .*\n2.5 date.*$/,
    );
    assert.match(
      await (await fetch(stack.host.metricsUrl)).text(),
      /^fleetlog_parked_events{stream="GITHUB"} 6$/m,
    );
    assert.equal((await rebuild()).parked, 6);
  });

  it("are noticed to be ahead of a restored log, also once it has grown past them", async () => {
    await start();
    const [store, backup] = ["nats", "backup"].map((name) => join(stack.nats.folder, name));
    const whileStopped = async (work) => {
      await stack.nats.daemon.stop();
      await work();
      await stack.nats.daemon.start();
      await eventually(() => collect(stack.admin.list("incidents")));
    };
    await whileStopped(() => cp(store, backup, { recursive: true }));
    await report("lost", "x");
    await eventually(async () => assert.equal(await count("records"), 1));
    await whileStopped(() =>
      rm(store, { recursive: true }).then(() => cp(backup, store, { recursive: true })),
    );
    await assert.rejects(count("records"), {
      code: "PROJECTION_DIVERGED",
      message: /log ends at 1/,
    });
    for (const entry of [1, 2]) await report("new", entry);
    await assert.rejects(count("records"), {
      code: "PROJECTION_DIVERGED",
      message: /is not the one/,
    });
    // What only Postgres still has is not thrown away unasked.
    assert.deepEqual((await stack.admin.sql("select id from records", { wait: false })).rows, [
      { id: "lost" },
    ]);
    await rebuild();
    await report("newer", "x");
    assert.deepEqual(await stack.rows("select id from records order by id"), [
      { id: "new" },
      { id: "newer" },
    ]);
  });

  it("are noticed to come from another log", async () => {
    await start();
    await count("events");
    await stack.restart({ NATS_URL: (await testNats(defer)).url });
    await assert.rejects(count("events"), { code: "PROJECTION_DIVERGED", message: /another/ });
    assert.match(
      await (await fetch(stack.host.metricsUrl)).text(),
      /^fleetlog_projection_diverged{stream="RECORDS"} 1$/m,
    );
    await rebuild();
    assert.equal(await count("events"), 0);
  });

  it("are rebuilt without what retention has removed, and the rebuild says so", async () => {
    await start({ FLEETLOG_RETENTION_GITHUB: "1s" });
    await deliver(stack.url, "ping", {});
    await eventually(async () =>
      assert.equal((await headOf(stack.host.runtime.log, "GITHUB")).first, 2),
    );
    assert.deepEqual((await rebuild()).expired, { GITHUB: 1 });
    assert.equal(await count("github_deliveries"), 0);
  });
});
