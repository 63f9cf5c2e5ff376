import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Appender, EffectFailure, headOf, Reactor, readCommits } from "../../streams/index.ts";
import { eventually, times } from "../support/eventually.ts";
import { cleanup, openLog, testNats } from "../support/servers.ts";

describe("a reactor", () => {
  const defer = cleanup();
  let nats;
  let log;

  const send = (id, target = id) =>
    new Appender(log, "GITHUB").append("github.a.b.c", {
      id,
      source: "test",
      type: "asked",
      actor: "user:sre",
      data: { target },
    });

  async function start(ensure, rest = {}) {
    const own = await openLog(defer, nats.url);
    const plan = ({ id, data }) => [{ key: id, target: data.target.toString(), input: null }];
    const reactor = new Reactor(own, {
      name: "comments",
      stream: "GITHUB",
      types: ["asked"],
      plan,
      ensure,
      firstRetryMs: 20,
      ...rest,
    });
    defer(() => reactor.stop());
    await eventually(() => reactor.assertReady());
    return { reactor, log: own };
  }

  async function logged() {
    const events = [];
    for await (const { items } of readCommits(log, "DECISIONS", {
      until: (await headOf(log, "DECISIONS")).last,
    })) {
      events.push(...items.flatMap((commit) => commit.decode()));
    }
    return events;
  }
  const steps = async () =>
    (await logged()).map(({ type, data }) => `${type.split(".")[2]} ${data.key}`);
  const reaches = (step) => eventually(async () => assert.ok((await steps()).includes(step)));

  beforeEach(async () => {
    nats = await testNats(defer);
    log = await openLog(defer, nats.url);
  });

  it("logs intent, lease and outcome, with their cause", async () => {
    await start(async () => ({ comment: 7 }));
    await send("d1");
    await reaches("succeeded d1");
    assert.deepEqual(await steps(), ["requested d1", "leased d1", "succeeded d1"]);
    const [requested, , succeeded] = await logged();
    assert.deepEqual(
      [requested.causationid, succeeded.causationid, succeeded.onbehalfof, succeeded.data.result],
      ["d1", requested.id, "user:sre", { comment: 7 }],
    );
  });

  it("acts once on a redelivery, also after a restart, and never on what came before it", async () => {
    const done = [];
    const ensure = async ({ key }) => done.push(key);
    await send("history");
    const { reactor } = await start(ensure);
    await send("d1");
    await reaches("succeeded d1");
    await reactor.stop();
    await send("d1");
    await send("d2");
    await start(ensure);
    await reaches("succeeded d2");
    assert.deepEqual(done, ["d1", "d2"]);
  });

  it("runs each effect once among replicas, and those on one target in order", async () => {
    const calls = [];
    const ensure = async ({ key }) => {
      calls.push(`start ${key}`);
      await sleep(5);
      calls.push(`end ${key}`);
    };
    await Promise.all(times(3, () => start(ensure)));
    for (let index = 0; index < 12; index++) await send(`d${index}`, "pull/1");
    await reaches("succeeded d11");
    assert.deepEqual(calls, times(12, (index) => [`start d${index}`, `end d${index}`]).flat());
  });

  it("retries, waits as long as it is told to, and gives up when it should", async () => {
    const failures = {
      flaky: [new Error("500"), new EffectFailure("429", { afterMs: 300 })],
      hopeless: [new EffectFailure("404", "never")],
      endless: times(9, () => new Error("500")),
    };
    await start(
      ({ key }) =>
        failures[key].length > 0 ? Promise.reject(failures[key].shift()) : Promise.resolve(),
      { maxAttempts: 3 },
    );
    for (const id of ["hopeless", "endless", "flaky"]) await send(id, "one target");
    await reaches("succeeded flaky");
    const failed = (await logged()).filter(({ outcome }) => outcome === "EFFECT_FAILED");
    assert.deepEqual(
      failed.map(({ data, time }) => [
        data.key,
        data.retry_at && Date.parse(data.retry_at) - Date.parse(time),
      ]),
      [
        ["hopeless", undefined],
        ["endless", 20],
        ["endless", 40],
        ["endless", undefined],
        ["flaky", 20],
        ["flaky", 300],
      ],
    );
  });

  it("takes over from a replica that died at work, which is told to stop", async () => {
    let aborted = false;
    const first = await start(
      async (_, signal) => {
        await first.log.close();
        await once(signal, "abort");
        aborted = true;
      },
      { leaseMs: 300 },
    );
    await send("d1");
    await reaches("leased d1");
    await start(async () => ({ aborted }));
    await reaches("succeeded d1");
    assert.deepEqual((await logged()).at(-1).data, {
      key: "d1",
      attempt: 2,
      result: { aborted: true },
    });
  });

  it("goes on past an event that it cannot plan for", async () => {
    await start(async () => {});
    await send("broken", null);
    await send("d1");
    await reaches("succeeded d1");
    assert.equal((await steps()).length, 3);
  });
});
