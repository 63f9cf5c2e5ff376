import assert from "node:assert/strict";
import { Appender, EffectFailure, Reactor } from "../../streams/index.ts";
import { Discord } from "../support/chat/discord.ts";
import { chatFile, metricBecomes, startWorker } from "../support/chat/gateway.ts";
import { Google } from "../support/chat/google.ts";
import { Slack } from "../support/chat/slack.ts";
import { runCommand } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";
import { adminKey, startStack } from "../support/stack.ts";

describe("brakes and remedies", () => {
  const defer = cleanup(after);
  const done = [];
  const failing = new Map();
  let stack;

  const fleetlog = async (...words) => {
    const { code, stdout, stderr } = await runCommand("fleetlog", words, {
      env: { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: adminKey },
    });
    return code === 0 ? stdout : Promise.reject(new Error(stderr));
  };
  const send = (id, type = "asked") =>
    new Appender(stack.host.runtime.log, "GITHUB").append("github.a.b.c", {
      id,
      source: "test",
      type,
      actor: "user:sre",
    });
  const startReactor = async ({ runtime }, name, type = "asked") => {
    const reactor = new Reactor(runtime.log, {
      name,
      stream: "GITHUB",
      types: [type],
      plan: ({ id }) => [{ key: id, target: "one thread", input: null }],
      async ensure({ key }) {
        if (failing.has(key)) throw new EffectFailure("GitHub said no", failing.get(key));
        done.push(key);
      },
    });
    defer(() => reactor.stop());
    await eventually(() => reactor.assertReady());
    return reactor;
  };
  const doneBecomes = (expected) =>
    eventually(() => assert.deepEqual(done, expected)).then(() => done.splice(0));

  before(async () => {
    const env = { FLEETLOG_CHAT: await chatFile(defer, { executor: { bus: "worker" } }) };
    stack = await startStack(defer, { services: ["gateway", "projector", "forensics"], env });
  });

  it("pauses a reactor whose process is down, keeps its work, and logs who did it", async () => {
    await (await startReactor(stack.host, "comments")).stop();
    assert.match(
      await fleetlog("pause", "comments", "--why", "too chatty"),
      /comments +0 +0 +paused by apikey:admin .*: too chatty/,
    );
    await startReactor(stack.host, "comments");
    await send("a");
    await metricBecomes(stack.host, 'fleetlog_reactor_pending{reactor="comments"}', 1);
    await metricBecomes(stack.host, 'fleetlog_reactor_paused{reactor="comments"}', 1);
    assert.deepEqual(done, []);
    await fleetlog("resume", "--all");
    await doneBecomes(["a"]);
    assert.deepEqual(
      await stack.rows("select actor, data from events where type = 'fleetlog.reactor.paused.v1'"),
      [{ actor: "apikey:admin", data: { why: "too chatty" } }],
    );
    await assert.rejects(
      fleetlog("pause", "coments"),
      /there is no reactor coments; there are comments/,
    );
  });

  it("lists effects that are stuck, and retries or skips them", async () => {
    failing.set("given-up", "never").set("stuck", { afterMs: 3_600_000 });
    for (const id of ["given-up", "stuck", "behind"]) await send(id);
    await metricBecomes(stack.host, 'fleetlog_reactor_stuck{reactor="comments"}', 2);
    assert.match(
      await fleetlog("effects", "list"),
      /stuck +1 +20.*GitHub said no\n.*given-up +1 +given up/,
    );
    failing.clear();
    await fleetlog("effects", "skip", "comments", "stuck");
    await doneBecomes(["behind"]);
    await fleetlog("effects", "retry", "comments", "given-up");
    await doneBecomes(["given-up"]);
    await eventually(async () =>
      assert.equal((await stack.admin.call({ path: "/v1/effects" })).total, 0),
    );
  });

  it("stops the executor's task, and holds the next until it is resumed", async () => {
    const worker = startWorker(defer, stack.nats.url);
    const replies = async () =>
      (await stack.admin.chatReplies("s")).replies.map(({ text }) => text);
    await stack.admin.chat("s", "first");
    const first = await worker.next();
    await fleetlog("pause", "executor");
    await eventually(() => assert.ok(first.signal.aborted));
    await stack.admin.chat("s", "second");
    assert.deepEqual(await replies(), [
      "Stopped, because apikey:admin has paused the agent.",
      "apikey:admin has paused the agent. This starts when it is resumed.",
    ]);
    assert.deepEqual(worker.jobs, []);
    await fleetlog("resume", "executor");
    assert.equal((await worker.next()).text, "second");
  });

  it("lists a parked event, and keeps it skipped through a retry", async () => {
    const { seq } = await stack.host.runtime.log.session.client.publish(
      "cluster.c.events",
      "not JSON",
    );
    await metricBecomes(stack.host, 'fleetlog_parked_events{stream="CLUSTER"}', 1);
    assert.match(await fleetlog("parked", "list"), new RegExp(`CLUSTER:${seq}.0 +not JSON`));
    await assert.rejects(fleetlog("parked", "skip", "CLUSTER:99.0"), /nothing is parked at/);
    await fleetlog("parked", "skip", `CLUSTER:${seq}.0`);
    assert.equal(await fleetlog("parked", "retry"), "No event is parked.\n");
    assert.deepEqual(await stack.rows("select skipped from parked_events"), [{ skipped: true }]);
  });

  it("in observe-only mode records what it would do, and does none of it, also afterwards", async () => {
    await stack.restart({ FLEETLOG_OBSERVE_ONLY: "true" });
    const observer = await startReactor(stack.host, "labels", "labelled");
    await send("observed", "labelled");
    await stack.admin.chat("o", "do something");
    assert.equal((await stack.admin.chatReplies("o")).task.state, "rejected");
    const skipped =
      "select data from events where type = 'fleetlog.effect.skipped.v1' and subject like '%labels%'";
    await eventually(async () =>
      assert.deepEqual(await stack.rows(skipped), [
        { data: { key: "observed", why: "observe-only" } },
      ]),
    );
    await observer.stop();
    await startReactor(await stack.replica(["records"]), "labels", "labelled");
    await send("later", "labelled");
    await doneBecomes(["later"]);
  });

  it("makes a round trip to each chat platform for doctor --live", async () => {
    const chats = await Promise.all(
      [Slack, Google, Discord].map(async (kind) => kind.start(defer, await scratchFolder(defer))),
    );
    const host = await stack.replica(
      ["gateway"],
      Object.assign({}, ...chats.map(({ env }) => env), { SLACK_APP_TOKEN: "xapp-wrong" }),
    );
    const checks = (await host.runtime.doctor.examine({ live: true })).filter(({ name }) =>
      name.startsWith("chat"),
    );
    assert.deepEqual(
      checks.map(({ name, status, detail }) => `${name} ${status}: ${detail}`),
      [
        "chat slack fail: An API error occurred: invalid_auth",
        "chat googlechat ok: may pull, and the app is in a space",
        "chat discord ok: signed in as fleetlog",
      ],
    );
  });
});
