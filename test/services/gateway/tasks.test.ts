import assert from "node:assert/strict";
import { appendMessage, taskIdOf } from "../../../services/runtime/tasks.ts";
import { Appender } from "../../../streams/index.ts";
import { Client } from "../../../tools/client/index.ts";
import { chatFile, startWorker } from "../../support/chat/gateway.ts";
import { Slack } from "../../support/chat/slack.ts";
import { eventually } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { append } from "../../support/specification.ts";
import { request, startStack } from "../../support/stack.ts";

describe("tasks", () => {
  const defer = cleanup(after);
  let stack;
  let slack;
  let worker;
  let executorKey;

  const tokenFor = (id, key = executorKey) =>
    request(stack.url, key, "POST", `/v1/tasks/${id}/token`, {});
  const ask = (id, platform, rest = {}) =>
    appendMessage(
      new Appender(stack.host.runtime.log, "CHAT"),
      id,
      { actor: "github:octocat" },
      {
        conversation: `${platform}:c`,
        address: { platform, channel: "c" },
        text: id,
        grants: [],
        ...rest,
      },
    );

  before(async () => {
    slack = await Slack.start(defer);
    const config = { executor: { bus: "worker" }, incidents: { platform: "slack", channel: "C1" } };
    stack = await startStack(defer, {
      services: ["gateway"],
      env: { ...slack.env, FLEETLOG_CHAT: await chatFile(defer, config) },
    });
    await stack.addIncidents();
    executorKey = (await stack.admin.createKey("diagnoser", ["tasks", "forensics"])).token;
    worker = startWorker(defer, stack.nats.url);
  });

  it("give an executor a token with the asker's rights and no more, on every replica, until they end", async () => {
    const asker = await stack.admin.createKey("detector", ["exec", "keys", "tasks"]);
    await new Client(stack.url, { token: asker.token }).chat("s", "look");
    const job = await worker.next();
    assert.equal((await tokenFor(job.task.id, stack.token("operator"))).status, 403);
    const { token } = (await tokenFor(job.task.id)).body;
    const agent = new Client((await stack.replica(["records"])).url, { token, retryForMs: 0 });
    assert.deepEqual(await agent.whoami(), {
      identity: "apikey:diagnoser",
      grants: ["exec"],
      task: { id: job.task.id, asker: "apikey:detector", context: job.task.context },
    });
    await agent.write("incidents/a", append("symptoms", "x"));
    await assert.rejects(agent.write("incidents/a", append("hypotheses", "x")), { status: 403 });
    await stack.as("diagnoser").write("incidents/a", append("hypotheses", "x"));
    await assert.rejects(new Client(stack.url, { token }).chat("s", "as myself"), { status: 403 });
    assert.equal((await request(stack.url, token, "POST", "/a2a", {})).status, 403);
    job.finish("done");
    await eventually(() => assert.rejects(agent.whoami(), { status: 401 }));
    assert.equal((await tokenFor(job.task.id)).status, 404);
  });

  it("from GitHub run one at a time in order, are confined, and are never a stop or a steer", async () => {
    const pullRequest = { repository: "acme/fleet", branch: "platform-agent/x", number: 7 };
    for (const id of ["first", "stop", "first", "third"]) await ask(id, "github", { pullRequest });
    await eventually(async () => {
      const { waiting, running } = await stack.admin.call({ path: "/v1/executor" });
      assert.deepEqual({ waiting, running }, { waiting: 2, running: 1 });
    });
    const first = await worker.next();
    const { token } = (await tokenFor(taskIdOf("first"))).body;
    assert.deepEqual(
      (await new Client(stack.url, { token }).whoami()).task.pullRequest,
      pullRequest,
    );
    await assert.rejects(first.ask("Nobody can answer this."), { name: "AbortError" });
    first.finish("late");
    for (const text of ["stop", "third"]) {
      const job = await worker.next();
      assert.equal(job.text, text);
      job.finish("done");
    }
  });

  it("that nobody asked for have no asker, and report in the channel", async () => {
    await ask("nightly", "system");
    const job = await worker.next();
    const { token } = (await tokenFor(job.task.id)).body;
    assert.equal((await new Client(stack.url, { token }).whoami()).task.asker, undefined);
    job.finish("All is well.");
    await eventually(() => assert.deepEqual(slack.texts(), ["All is well."]));
  });
});
