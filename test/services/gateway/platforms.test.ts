import assert from "node:assert/strict";
import { lastSequence, readCommits } from "../../../streams/index.ts";
import { collect } from "../../../tools/cli/output.ts";
import { Launched } from "../../../tools/dev/launch.ts";
import { Discord } from "../../support/chat/discord.ts";
import { chatFile, metricBecomes, startWorker } from "../../support/chat/gateway.ts";
import { Google } from "../../support/chat/google.ts";
import { Slack } from "../../support/chat/slack.ts";
import { eventually } from "../../support/eventually.ts";
import { lossyProxy } from "../../support/proxy.ts";
import { cleanup, scratchFolder } from "../../support/servers.ts";
import { plan } from "../../support/specification.ts";
import { startStack } from "../../support/stack.ts";

let defer;
let stack;

/** `hosted: false` leaves the gateway for the test to start. */
async function start(kinds, { config = {}, hosted = true } = {}) {
  const chats = await Promise.all(
    kinds.map(async (kind) => kind.start(defer, await scratchFolder(defer))),
  );
  const idsOf = (who) => Object.fromEntries(chats.map((chat) => [chat.platform, chat.users[who]]));
  const file = await chatFile(defer, {
    users: { one: idsOf("listed"), two: idsOf("other") },
    incidents: { platform: chats[0].platform, channel: chats[0].channel },
    executor: { bus: "worker" },
    ...config,
  });
  const env = Object.assign({ FLEETLOG_CHAT: file }, ...chats.map((chat) => chat.env));
  stack = await startStack(defer, { services: hosted ? ["watcher", "gateway"] : ["records"], env });
  for (const { platform } of hosted ? chats : [])
    await metricBecomes(stack.host, `fleetlog_chat_platform_up{platform="${platform}"}`, 1);
  return chats;
}

const shows = (chat, thread, expected) =>
  eventually(() => assert.deepEqual(chat.texts(thread), expected));
const logged = async () =>
  JSON.stringify(
    await collect(
      (
        await stack
          .replica(["forensics"], { DATABASE_URL: "postgres://127.0.0.1:2/none" })
          .then(({ url }) => stack.as("admin", url))
      ).replay(),
    ),
  );

for (const kind of [Slack, Google, Discord]) {
  describe(`chat on ${kind.name}`, () => {
    useCleanup();

    it("answers listed people once, in pieces that fit and ping nobody, and tells a stranger once", async () => {
      const [chat] = await start([kind]);
      const long = `<!channel> <users/all> @everyone ${"word ".repeat(chat.platform === "discord" ? 500 : chat.platform === "slack" ? 900 : 2200)}end`;
      startWorker(defer, stack.nats.url, (job) => `${job.task.identity} ${job.text} ${long}`);
      const refused = chat.say("let me in, hunter2", { user: chat.users.stranger });
      chat.say("please", { user: chat.users.stranger, thread: refused.thread });
      await shows(chat, refused.thread, [
        "You are not on the list of people who may use this agent.",
      ]);
      chat.limited = 1;
      const { thread } = chat.say("hello");
      await eventually(() =>
        assert.match(chat.texts(thread).join(""), /^user:one hello .*word end$/),
      );
      const [first, second, ...rest] = chat.posts.slice(1);
      assert.deepEqual([first.pings, second.pings, rest], [false, false, []]);
      assert.ok(
        first.atMs - chat.limitedAtMs >= 950 && second.atMs - first.atMs >= 500,
        "it did not wait its turn",
      );
      assert.doesNotMatch(await logged(), new RegExp(`hunter2|"${chat.users.stranger}"`));
      await metricBecomes(
        stack.host,
        `kubeagents_a2a_gateway_messages_inbound_total{platform="${chat.platform}"}`,
        3,
      );
    });

    it("opens one thread for an incident, follows its record there, and takes questions in it", async () => {
      const [chat] = await start([kind]);
      await stack.addIncidents();
      startWorker(defer, stack.nats.url, (job) => `about ${job.task.record}`);
      const alerts = [
        {
          status: "firing",
          labels: { alertname: "Down", deployment: "api" },
          startsAt: "2027-01-01T00:00:00Z",
        },
      ];
      await stack.call("admin", "POST", "/webhooks/alertmanager", { alerts });
      const record = await eventually(
        async () => (await collect(stack.admin.list("incidents")))[0].record,
      );
      await stack.as("diagnoser").write(record, plan("restart"));
      await eventually(() => assert.equal(chat.posts.length, 2));
      const [{ thread, text }] = chat.posts;
      assert.match(text, new RegExp(`^${record}.*Down on api`));
      chat.say("what now?", { thread, mention: false });
      await shows(chat, thread, [
        text,
        "planned_action@1 by apikey:diagnoser: restart",
        `about ${record}`,
      ]);
    });

    it("gives one answer when the gateway is killed after the append, at work, and after posting", async () => {
      const [chat] = await start([kind], { config: { lease: "2s" }, hosted: false });
      const proxy = await lossyProxy(defer, stack.nats.url);
      const worker = startWorker(defer, stack.nats.url);
      let gateway;
      const launch = () => {
        const launched = new Launched(["serve", "gateway"], {
          env: { ...stack.environment, NATS_URL: proxy.url },
        });
        defer(() => launched.stop("SIGKILL"));
        gateway = launched;
        return launched.until(() => /"metricsUrl":"([^"]+)"/.exec(launched.output)?.[1]);
      };
      const metricsUrl = await launch();
      await gateway.ready();
      await metricBecomes(
        { metricsUrl },
        `fleetlog_chat_platform_up{platform="${chat.platform}"}`,
        1,
      );
      // The message is stored, but the gateway never hears so, and acknowledges nothing.
      proxy.toClient = (text) =>
        !(text.includes('"stream":"CHAT"') || text.includes("chat.message")) ||
        !gateway.child.kill("SIGKILL");
      const { thread } = chat.say("hello");
      await gateway.exited;
      proxy.toClient = () => true;
      await launch();
      const job = await worker.next();
      // What was sent to a gateway as it died is acknowledged once it has been delivered again.
      await eventually(() => assert.equal(chat.unacknowledged?.size ?? 0, 0));
      await gateway.stop("SIGKILL");
      job.finish("the answer");
      chat.onPost = () => !gateway.child.kill("SIGKILL");
      await launch();
      await gateway.exited;
      chat.onPost = () => true;
      await launch();
      await eventually(async () => {
        const { log } = stack.host.runtime;
        const filter = `decisions.effects-replies-${chat.platform}.0`;
        const until = await lastSequence(log, "DECISIONS", filter);
        const events = (await Array.fromAsync(readCommits(log, "DECISIONS", { filter, until })))
          .flatMap(({ items }) => items)
          .flatMap((commit) => commit.decode());
        const { key } = events.find(({ data }) => data.input?.reply?.text === "the answer").data;
        const done = events.find(
          ({ type, data }) => type.includes("succeeded") && data.key === key,
        );
        assert.ok(done.data.attempt > 1);
      });
      assert.deepEqual([chat.texts(thread), worker.jobs], [["the answer"], []]);
    });
  });
}

function useCleanup() {
  const own = cleanup();
  beforeEach(() => {
    defer = own;
  });
}

describe("chat", () => {
  useCleanup();

  it("without NATS, is left for the platform to bring again, or its sender is told", async () => {
    const [slack, google, discord] = await start([Slack, Google, Discord]);
    await stack.nats.daemon.stop("SIGKILL");
    await eventually(() => assert.throws(stack.host.assertReady));
    for (const chat of [slack, google, discord]) chat.say("hello");
    for (const chat of [slack, discord])
      await eventually(() =>
        assert.match(chat.texts().join(), /^I could not store your message[^,]*,[^,]*$/),
      );
    await metricBecomes(
      stack.host,
      'kubeagents_a2a_gateway_task_terminals_total{state="failed",source="gateway"}',
      2,
    );
    await stack.nats.daemon.start();
    startWorker(defer, stack.nats.url, () => "late, but here");
    await shows(google, undefined, ["late, but here"]);
  });

  it("goes on for the others while one platform is dead, and delivers when it is back", async () => {
    const [slack, google] = await start([Slack, Google]);
    // Half of a character, as is left where a text has been cut.
    startWorker(defer, stack.nats.url, () => "answer \ud83d");
    // Nor may its app look for an earlier post.
    Object.assign(slack, { fail: true, readsHistory: false });
    for (const chat of [slack, google]) chat.say("hello");
    await shows(google, undefined, ["answer \ufffd"]);
    await metricBecomes(stack.host, 'fleetlog_chat_delivery_failures_total{platform="slack"}', 1);
    slack.fail = false;
    await shows(slack, undefined, ["answer \ufffd"]);
  });

  it("on Slack, lays out a question, takes one click as its answer, and marks the message that asked", async () => {
    const [slack] = await start([Slack]);
    const worker = startWorker(defer, stack.nats.url);
    slack.say("not for the bot", { mention: false });
    slack.say("from another workspace", { team: "T2", mention: false });
    const { ref, thread } = slack.say("why is it slow?");
    const marked = (...names) =>
      eventually(() => assert.deepEqual([...slack.reactionsOn(ref)], names));
    const job = await worker.next();
    await marked("mag");
    const asking = job.ask({
      text: "Restart?",
      structured: {
        headline: "<!here> Restart?",
        choices: [{ text: "Yes", primary: true }, { text: "No" }],
      },
    });
    await marked("double_vertical_bar");
    await shows(slack, thread, ["Restart?"]);
    const [question] = slack.posts;
    assert.deepEqual(question.blocks[0], {
      type: "header",
      text: { type: "plain_text", text: "<!here> Restart?", emoji: false },
    });
    for (const [index, user] of [
      [1, "U9"],
      [0, "U1"],
      [1, "U1"],
    ])
      slack.click(question, index, user);
    assert.equal(await asking, "Yes");
    slack.refusesBlocks = true;
    await job.progress({ text: "bad layout", structured: { tone: "loud" } });
    await eventually(() => assert.ok(slack.texts().includes("bad layout")));
    job.finish({ state: "failed", text: "It broke.", structured: { headline: "Broke" } });
    await marked("x");
    for (const outcome of ["rendered", "invalid", "refused"])
      await metricBecomes(
        stack.host,
        `kubeagents_a2a_gateway_chat_messages_total{outcome="${outcome}"}`,
        1,
      );
    assert.deepEqual(
      [slack.texts(thread).at(-1), job.newMessages, worker.jobs],
      ["It broke.", [], []],
    );
  });
});
