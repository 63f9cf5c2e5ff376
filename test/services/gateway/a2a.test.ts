import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { ListTasksRequest, SendMessageRequest, TaskState } from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";
import { collect } from "../../../tools/cli/output.ts";
import { a2aAgent } from "../../support/a2a-agent.ts";
import { chatFile, metricBecomes, startWorker } from "../../support/chat/gateway.ts";
import { runCommand } from "../../support/cli.ts";
import { eventually, times } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { set } from "../../support/specification.ts";
import { allServices, incidents, startStack } from "../../support/stack.ts";

const message = (text, rest = {}, returnImmediately = false) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], ...rest },
    configuration: { returnImmediately },
  });
const stateOf = ({ status }) => TaskState[status.state].slice("TASK_STATE_".length);
const resultOf = ({ artifacts }) => artifacts[0].parts[0].content.value;

for (const version of ["1.0", "0.3"]) {
  for (const Transport of [JsonRpcTransportFactory, RestTransportFactory]) {
    describe(`A2A ${version} with the official client's ${Transport.name}`, () => {
      const defer = cleanup(after);
      let stack;
      let worker;
      let client;

      async function connect(name, url = stack.url) {
        const fetchImpl = (target, init) => {
          const headers = new Headers(init?.headers);
          headers.set("authorization", `Bearer ${stack.token(name)}`);
          // A client of the old version does not know the header.
          if (version === "0.3") headers.delete("a2a-version");
          return fetch(target, { ...init, headers });
        };
        const options = { fetchImpl, legacyCompat: { enabled: version === "0.3" } };
        const factory = new ClientFactory({
          transports: [new Transport(options)],
          cardResolver: new DefaultAgentCardResolver(options),
        });
        const connected = await factory.createFromUrl(url);
        assert.match(connected.protocolVersion, new RegExp(`^${version}`));
        return connected;
      }

      before(async () => {
        stack = await startStack(defer, {
          services: ["gateway"],
          env: { FLEETLOG_CHAT: await chatFile(defer, { executor: { bus: "worker" } }) },
        });
        await stack.addKeys("one", "two");
        worker = startWorker(defer, stack.nats.url);
        client = await connect("one");
      });

      it("sends, answers a question, and gives the first task for a repeated message", async () => {
        const request = message("restart");
        const sending = client.sendMessage(request);
        const job = await worker.next();
        const asking = job.ask("Which?");
        const asked = await sending;
        assert.deepEqual(
          [stateOf(asked), asked.status.message.parts[0].content.value],
          ["INPUT_REQUIRED", "Which?"],
        );
        const answering = client.sendMessage(message("api", { taskId: asked.id }));
        job.finish(`${job.text} ${await asking} for ${job.task.identity}`);
        assert.equal(resultOf(await answering), "restart api for apikey:one");
        const again = await client.sendMessage(request);
        assert.deepEqual([again.id, stateOf(again), worker.jobs], [asked.id, "COMPLETED", []]);
        await assert.rejects(
          client.sendMessage(message("more", { taskId: asked.id })),
          /no more messages/,
        );
        await assert.rejects(client.cancelTask({ id: asked.id }), /ended as completed/);
      });

      it("streams, and subscribes again on another replica", async () => {
        const stream = client.sendMessageStream(message("look"));
        const { id } = (await stream.next()).value.payload.value;
        const job = await worker.next();
        await job.progress("halfway");
        for await (const { payload } of stream) if (payload.value.status.message) break;
        const leaving = await stack.replica();
        const broken = (await connect("one", leaving.url)).resubscribeTask({ id });
        await broken.next();
        await Promise.all([leaving.stop(), assert.rejects(collect(broken), /stopping/)]);
        const again = (await connect("one", (await stack.replica()).url)).resubscribeTask({ id });
        assert.equal(stateOf((await again.next()).value.payload.value), "WORKING");
        job.finish("found");
        const [artifact, status] = (await collect(again)).map(({ payload }) => payload.value);
        assert.deepEqual(
          [artifact.artifact.parts[0].content.value, stateOf(status)],
          ["found", "COMPLETED"],
        );
      });

      it("cancels, and shows a task to nobody but its caller", async () => {
        const sending = client.sendMessageStream(message("slow"));
        const { id } = (await sending.next()).value.payload.value;
        const job = await worker.next();
        const other = await connect("two");
        for (const attempt of [
          () => other.getTask({ id }),
          () => other.cancelTask({ id }),
          () => other.sendMessage(message("x", { taskId: id })),
        ]) {
          await assert.rejects(attempt, /no task|not found/i);
        }
        assert.equal(stateOf(await client.cancelTask({ id })), "CANCELED");
        await eventually(() => assert.ok(job.signal.aborted));
        job.finish("too late");
        await collect(sending);
        assert.equal(stateOf(await client.getTask({ id })), "CANCELED");
        // Version 0.3 has no way to list.
        if (version === "0.3") return;
        const list = (who, rest) => who.listTasks(ListTasksRequest.fromJSON(rest));
        const first = await list(client, { pageSize: 2 });
        const second = await list(client, { pageSize: 2, pageToken: first.nextPageToken });
        assert.deepEqual(
          [first.tasks[0].id, first.totalSize, second.tasks.length, second.nextPageToken],
          [id, 3, 1, ""],
        );
        assert.deepEqual(
          [
            (await list(other, {})).totalSize,
            (await list(client, { status: "TASK_STATE_CANCELED" })).totalSize,
          ],
          [0, 1],
        );
        await metricBecomes(
          stack.host,
          'kubeagents_chat_messages_inbound_total{platform="api"}',
          1,
        );
      });
    });
  }
}

describe("executors", () => {
  const defer = cleanup();
  let stack;
  const chat = (name, ...words) =>
    runCommand("fleetlog", ["chat", ...words], {
      env: { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: stack.token(name) },
    });

  it("has a built-in one, which acts within the sender's rights", async () => {
    stack = await startStack(defer, { services: allServices });
    await stack.addIncidents();
    await stack.addKeys("nobody");
    await stack.admin.applyClass(incidents);
    await stack
      .as("detector")
      .writeAll("incidents/a", [set("status", "open"), set("affected_service", "api")]);
    for (const [name, words, answer] of [
      ["operator", "hello", /I know only these/],
      ["operator", "incidents", /^1 open\nincidents\/a open api\n$/],
      ["operator", "show incidents/a", /status@1: open/],
      ["nobody", "show incidents/a", /could not do that: apikey:nobody has no role/],
      ["operator", "resolve a", /could not do that/],
      ["operator", "mute shop/api", /does not have the operate grant/],
      ["admin", "mute shop/api 2h", /muted until/],
      ["responder", "resolve a", /incidents\/a is resolved/],
    ]) {
      assert.match((await chat(name, words)).stdout, answer);
    }
    assert.equal((await stack.admin.get("incidents/a")).fields.status.author, "apikey:responder");
    assert.deepEqual(
      await stack.rows(
        "select state, source, platform, request from tasks where requester = 'apikey:nobody'",
      ),
      [{ state: "rejected", source: "executor", platform: "console", request: "show incidents/a" }],
    );
    const query =
      "select direction, text from chat_messages join tasks using (correlation_id) where requester = 'apikey:responder' order by time, 1";
    assert.deepEqual(await stack.rows(query), [
      { direction: "in", text: "resolve a" },
      { direction: "out", text: "incidents/a is resolved." },
    ]);
  });

  for (const version of ["1.0", "0.3"]) {
    it(`relays to an A2A ${version} agent, carries on after a restart, and cancels on stop`, async () => {
      const asked = [];
      const agent = await a2aAgent(
        defer,
        version,
        (text) => new Promise((finish) => asked.push({ text, finish })),
      );
      const file = await chatFile(defer, { executor: { url: agent.url }, lease: "1s" });
      stack = await startStack(defer, { services: ["gateway"], env: { FLEETLOG_CHAT: file } });
      const replies = (expected) =>
        eventually(async () =>
          assert.deepEqual(
            (await stack.admin.chatReplies("s")).replies.map(({ text }) => text),
            expected,
          ),
        );
      await stack.admin.chat("s", "first");
      await eventually(() => assert.ok(agent.methods.size > 1));
      await stack.restart();
      asked[0].finish("answer");
      await replies(["answer"]);
      await stack.admin.chat("s", "second");
      await eventually(() => assert.equal(asked.length, 2));
      await stack.admin.chat("s", "and this");
      await eventually(() => assert.equal(asked.length, 3));
      await stack.admin.chat("s", "stop");
      await replies(["answer", "Stopped by apikey:admin."]);
      await eventually(() => assert.equal(agent.cancelled.length, 1));
      assert.deepEqual(
        asked.map(({ text }) => text),
        ["first", "second", "and this"],
      );
    });
  }

  it("runs each of many tasks once, with two gateways and two workers", async () => {
    stack = await startStack(defer, {
      services: ["gateway"],
      env: {
        FLEETLOG_CHAT: await chatFile(defer, { executor: { bus: "worker" }, maxInFlight: 5 }),
      },
    });
    const urls = [stack.url, (await stack.replica()).url];
    const ran = [];
    times(2, () => startWorker(defer, stack.nats.url, (job) => ran.push(job.text) && job.text));
    await Promise.all(
      times(120, (index) =>
        stack.as("admin", urls[index % 2]).chat(`s${index >> 1}`, `${index >> 1}`, "the same id"),
      ),
    );
    await eventually(() =>
      assert.deepEqual(
        ran.map(Number).sort((a, b) => a - b),
        times(60, (index) => index),
      ),
    );
  });
});
