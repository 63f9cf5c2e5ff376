import assert from "node:assert/strict";
import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import { mock } from "node:test";
import { Aggregates, maskSecret } from "../../streams/index.ts";
import { eventually, times } from "../support/eventually.ts";
import { lossyProxy } from "../support/proxy.ts";
import { cleanup, openLog, testNats } from "../support/servers.ts";

describe("aggregates", () => {
  const defer = cleanup();
  let nats;
  let evolved;

  /** Counts commands. `padding` makes the log grow, and `quiet` decides without an event. */
  const counter = (stateVersion) => ({
    name: "counter",
    stream: "DECISIONS",
    prefix: "decisions.counter",
    stateVersion,
    initial: () => ({ totals: new Map() }),
    decide(state, { padding, quiet, broken }) {
      if (broken) throw new Error("a broken command");
      const total = state.totals.get("total") ?? 0;
      return quiet
        ? { facts: [], result: total }
        : { facts: [{ type: "counted", data: padding }], result: total + 1 };
    },
    evolve(state, { data }) {
      evolved += 1;
      const total = (state.totals.get("total") ?? 0) + 1;
      state.totals.set("total", total);
      if (data && total === 1) state.totals.set("long", `é${data.repeat(5)}`);
    },
  });

  async function replica({ url = nats.url, stateVersion = 1, streams = {} } = {}) {
    const aggregates = new Aggregates(await openLog(defer, url, streams), counter(stateVersion));
    defer(() => aggregates.stop());
    await eventually(() => aggregates.assertReady());
    return Object.assign(aggregates, {
      count: (command = {}) => aggregates.execute("a.b", command, { actor: "test" }),
      total: async () => (await aggregates.read("a.b"))?.state.totals.get("total") ?? 0,
      info: (stream = "DECISIONS") => aggregates.log.session.manager.streams.info(stream),
    });
  }

  async function withProxy() {
    const proxy = await lossyProxy(defer, nats.url);
    return [await replica({ url: proxy.url }), proxy];
  }

  beforeEach(async () => {
    nats = await testNats(defer);
  });

  it("decides commands that arrive together in order, and commits them as one message", async () => {
    const one = await replica();
    assert.deepEqual(
      await Promise.all(times(100, () => one.count())),
      times(100, (index) => index + 1),
    );
    assert.equal((await one.info()).state.messages, 1);
    assert.deepEqual(
      [...one.peekAll()].map(([name]) => name),
      ["a.b"],
    );
  });

  it("splits what does not fit in a message, and fails only a command that is at fault", async () => {
    const one = await replica();
    const commands = [400_000, 400_000, 400_000, 2_000_000, 1].map((length) => ({
      padding: "x".repeat(length),
    }));
    const outcomes = await Promise.allSettled([...commands, { broken: true }, {}].map(one.count));
    assert.deepEqual(
      outcomes.map(({ value, reason }) => value ?? reason.code ?? reason.message),
      [1, 2, 3, "TOO_LARGE", 4, "a broken command", 5],
    );
  });

  it("numbers the commands of competing replicas without a gap or a repeat", async () => {
    const replicas = await Promise.all(times(3, () => replica()));
    const results = [];
    await Promise.all(
      replicas.map(async (one) => {
        for (let round = 0; round < 100; round++) results.push(await one.count());
      }),
    );
    assert.deepEqual(
      results.sort((a, b) => a - b),
      times(300, (index) => index + 1),
    );
  });

  it("refuses more than it may queue", async () => {
    const one = await replica();
    const outcomes = await Promise.allSettled(times(2100, () => one.count()));
    assert.deepEqual(
      outcomes.slice(2047, 2049).map(({ value, reason }) => value ?? reason.code),
      [2048, "OVERLOADED"],
    );
    assert.equal(await one.total(), 2048);
  });

  it("applies a commit once when its acknowledgement is lost", async () => {
    const [one, proxy] = await withProxy();
    proxy.toClient = (text) => {
      if (!text.includes('"seq":1}')) return true;
      proxy.cut();
      return false;
    };
    assert.equal(await one.count(), 1);
    assert.equal((await one.info()).state.messages, 1);
  });

  it("sends a lost commit again, and shows nothing of it meanwhile", async () => {
    const [one, proxy] = await withProxy();
    const visible = [];
    proxy.toServer = (text) =>
      !text.startsWith("HPUB decisions") || visible.push(one.peek("a.b").state.totals.size) > 1;
    assert.equal(await one.count(), 1);
    assert.deepEqual(visible, [0, 0]);
  });

  it("says that the outcome is unknown when it is, and later sees what happened", async () => {
    const [one, proxy] = await withProxy();
    await one.count();
    proxy.toClient = () => false;
    await assert.rejects(one.count(), { code: "OUTCOME_UNKNOWN" });
    proxy.toClient = () => true;
    proxy.cut();
    await eventually(async () => assert.equal(await one.total(), 2));
    assert.equal(await one.count(), 3);
  });

  it("does not answer from stale state, also when a decision has no event", async () => {
    const [[behind, proxy], other] = [await withProxy(), await replica()];
    proxy.toClient = (text) => !text.includes("counted");
    await other.count();
    await eventually(async () => assert.equal((await behind.info()).state.messages, 1));
    proxy.toClient = () => true;
    const answers = [behind.count({ quiet: true }), behind.total()];
    // The next message shows the tail its gap.
    await other.count();
    for (const answer of await Promise.all(answers)) assert.ok(answer >= 1);
  });

  it("passes over a message that is not a commit", async () => {
    const one = await replica();
    await one.log.session.client.publish("decisions.counter.a%2Eb", "junk");
    assert.equal(await one.count(), 1);
  });

  it("refuses writes, and keeps every event, when its stream is full", async () => {
    const one = await replica({ streams: { DECISIONS: { quotaBytes: 5000 } } });
    await one.count({ padding: "x".repeat(3000) });
    await assert.rejects(one.count({ padding: "x".repeat(3000) }), { code: "LOG_FULL" });
    assert.equal(await one.total(), 1);
    await replica({ streams: { DECISIONS: { quotaBytes: 50_000 } } });
    assert.equal(await one.count({ padding: "x".repeat(3000) }), 2);
  });

  it("stops writing while its clock is far from JetStream's, and never turns time back", async () => {
    const one = await replica();
    const stamps = [];
    one.on("commit", (_name, _sequence, [event]) => stamps.push(event.time));
    defer(() => mock.timers.reset());
    for (const skewMs of [60_000, -60_000]) {
      mock.timers.enable({ apis: ["Date"], now: Date.now() + skewMs });
      await assert.rejects(one.count(), { code: "CLOCK_SKEW" });
      mock.timers.reset();
    }
    const cause = new Date(Date.now() + 4000).toISOString();
    await one.execute("a.b", {}, { actor: "test" }, cause);
    await one.count();
    assert.deepEqual(stamps, [cause, cause]);
  });

  describe("with a snapshot", () => {
    const grow = async (one) => {
      for (let round = 0; round < 130; round++) await one.count({ padding: "x".repeat(400_000) });
    };
    const manifestOf = async ({ log }) => {
      const request = { last_by_subj: "fleetlog.snapshots.counter.latest" };
      return (await log.session.manager.streams.getMessage("FLEETLOG_SNAPSHOTS", request)).json();
    };
    async function snapshotted() {
      const one = await replica();
      await grow(one);
      await eventually(() => manifestOf(one));
      evolved = 0;
      return one;
    }

    it("starts from it, reaches the same state, and keeps only the latest", async () => {
      const one = await snapshotted();
      const next = await replica();
      assert.ok(evolved < 10, `${evolved} events were replayed`);
      assert.deepEqual(next.peek("a.b").state, one.peek("a.b").state);
      const { bytes, id } = await manifestOf(one);
      await grow(one);
      await eventually(async () => assert.notEqual((await manifestOf(one)).id, id));
      await eventually(async () =>
        assert.ok((await one.info("FLEETLOG_SNAPSHOTS")).state.bytes < 2.5 * bytes),
      );
    });

    it("ignores one of another state version, or that is damaged", async () => {
      const one = await snapshotted();
      assert.deepEqual([await (await replica({ stateVersion: 2 })).total(), evolved], [130, 130]);
      const { first } = await manifestOf(one);
      await one.log.session.manager.streams.deleteMessage("FLEETLOG_SNAPSHOTS", first + 1, false);
      assert.deepEqual((await replica()).peek("a.b").state, one.peek("a.b").state);
    });

    it("ignores one from before a mask", async () => {
      const first = await replica();
      await first.count({ padding: "a secret" });
      const one = await snapshotted();
      const request = { secret: "a secret", why: "leaked" };
      await maskSecret(one.log, request, { actor: "test" }, one.log.signal);
      const next = await replica();
      assert.equal(next.peek("a.b").state.totals.get("long"), `é${"[MASKED]".repeat(5)}`);
    });

    it("ignores one from another log", async () => {
      const one = await snapshotted();
      await one.log.session.manager.streams.delete("DECISIONS");
      assert.equal(await (await replica()).total(), 0);
    });
  });

  it("starts over when the log is restored to an earlier point", async () => {
    const one = await replica();
    const [store, backup] = ["nats", "backup"].map((name) => join(nats.folder, name));
    const whileStopped = async (work) => {
      await nats.daemon.stop();
      await work();
      await nats.daemon.start();
      await eventually(() => one.total());
    };
    await one.count();
    await whileStopped(() => cp(store, backup, { recursive: true }));
    await one.count();
    await one.count();
    await whileStopped(() =>
      rm(store, { recursive: true }).then(() => cp(backup, store, { recursive: true })),
    );
    assert.equal(await one.count(), 2);
  });
});
