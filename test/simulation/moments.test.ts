import assert from "node:assert/strict";
import { repliesOn } from "../../services/gateway/replies.ts";
import { snapshotStore } from "../../streams/definitions.ts";
import { readMessages } from "../../streams/pull.ts";
import { inWorld } from "./ambient.ts";
import { drills } from "./clients.ts";
import { Fleet } from "./fleet.ts";
import { MemoryStore } from "./stores.ts";
import { epochMs, World } from "./world.ts";

const hourMs = 3_600_000;
const origin = { actor: "user:sre" };
const address = { platform: "slack", channel: "ops" };
const stop = { conversation: "slack:ops", address, text: "stop", grants: [] };

/** Two ready replicas, and no fault but the script's. */
function inFleet(script) {
  const world = new World(1);
  const fleet = new Fleet(world, new MemoryStore());
  return inWorld(fleet.network, [], async () => {
    fleet.replicas.push(fleet.start(), fleet.start());
    await world.sleep(1000);
    await script({ world, fleet, replica: fleet.replicas[0] });
  });
}

// A seed takes another course whenever the code changes, so what seeds have found is staged here.
describe("a fault at the worst moment", () => {
  it("refuses a commit dated by a clock that jumps back while it is checked", () =>
    inFleet(async ({ world, fleet, replica }) => {
      replica.skewMs = hourMs;
      for (const link of fleet.network.links) link.stall("down", 200);
      const applying = world.call(replica, () => replica.records.applyClass(drills, origin));
      await world.sleep(100);
      replica.skewMs = 0;
      await assert.rejects(applying, { code: "CLOCK_SKEW" });
      assert.deepEqual(fleet.events("RECORDS"), []);
    }));

  it("dates no input by a clock that jumps ahead while it is checked", () =>
    inFleet(async ({ world, fleet, replica }) => {
      const receive = (id) =>
        world.call(replica, () => replica.conversations.receive(id, origin, stop));
      for (const link of fleet.network.links) link.stall("down", 200);
      const first = receive("one");
      await world.sleep(100);
      replica.skewMs = hourMs;
      await assert.rejects(first, { code: "CLOCK_SKEW" });
      replica.skewMs = 0;
      await receive("two");
      const [{ time, storedAtMs }] = fleet.events("CHAT");
      assert.ok(Date.parse(time) <= epochMs + storedAtMs, time);
    }));

  it("ends a reading whose messages are purged once it has begun", () =>
    inFleet(async ({ world, replica }) => {
      const read = async () => {
        const { log } = replica;
        const { name, prefix } = snapshotStore;
        const { seq } = await log.session.client.publish(`${prefix}.test.1`, "piece");
        const reading = readMessages(log, name, { until: seq }, (message) => message).next();
        await log.session.manager.streams.purge(name, { filter: `${prefix}.test.*` });
        return reading;
      };
      const ending = await Promise.race([world.call(replica, read), world.sleep(60_000)]);
      assert.deepEqual(ending, { done: true, value: undefined });
    }));

  it("starts no effect on a replica that was frozen for the whole of its lease", () =>
    inFleet(async ({ world, fleet, replica }) => {
      const { jetstream } = fleet.network;
      jetstream.onStored = ({ process }) => {
        if (fleet.events("DECISIONS").at(-1)?.type !== "fleetlog.effect.leased.v1") return;
        jetstream.onStored = () => {};
        world.freeze(process, 20_000);
      };
      await world.call(replica, () => replica.conversations.receive("one", origin, stop));
      await world.sleep(30_000);
      assert.deepEqual(
        fleet.platform.shown.map(({ text, repeated }) => ({ text, repeated })),
        [{ text: "Nothing is running here.", repeated: true }],
      );
    }));

  it("posts no reply whose lease ran out while its conversation was read", () =>
    inFleet(async ({ world, fleet, replica }) => {
      await world.call(replica, () => replica.conversations.receive("one", origin, stop));
      await world.sleep(1000);
      const { ensure } = repliesOn(fleet.platform, replica.conversations, {}, 15_000);
      const effect = { key: "late", input: { reply: { ...stop, kind: "notice" } } };
      const attempt = world.call(replica, () => {
        const lease = new AbortController();
        const ensuring = ensure(effect, lease.signal, 1, origin);
        lease.abort(new Error("cut short"));
        return ensuring;
      });
      await assert.rejects(attempt, /cut short/);
    }));
});
