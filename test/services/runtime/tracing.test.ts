import assert from "node:assert/strict";
import { startTracing } from "../../../services/runtime/tracing.ts";
import { Launched } from "../../../tools/dev/launch.ts";
import { chatFile } from "../../support/chat/gateway.ts";
import { Slack } from "../../support/chat/slack.ts";
import { traceCollector } from "../../support/collector.ts";
import { eventually } from "../../support/eventually.ts";
import { scriptedModel } from "../../support/model.ts";
import { cleanup, testNats } from "../../support/servers.ts";

describe("traces", () => {
  const defer = cleanup();

  it("are off without a collector", async () => {
    const endpoint = { OTEL_EXPORTER_OTLP_ENDPOINT: "http://127.0.0.1:2" };
    for (const env of [
      {},
      { ...endpoint, OTEL_SDK_DISABLED: "true" },
      { ...endpoint, OTEL_TRACES_EXPORTER: "none" },
    ])
      assert.equal(await startTracing([], env), undefined);
  });

  it("follow a chat message through the log to the agent, the broker and the reply", async () => {
    const [nats, slack, collector] = [
      await testNats(defer),
      await Slack.start(defer),
      await traceCollector(defer),
    ];
    const model = await scriptedModel(defer, ({ results }) =>
      results.length > 0
        ? "I may not."
        : { calls: [["run_command", { argv: ["kubectl", "delete", "pod", "payments"] }]] },
    );
    const env = {
      ...slack.env,
      ...model.env,
      ...collector.env,
      NATS_URL: nats.url,
      OTEL_SERVICE_NAME: "fleet-east",
      FLEETLOG_CHAT: await chatFile(defer, {
        users: { oncall: { slack: "U1", grants: ["exec"] } },
      }),
    };
    const server = new Launched(["serve", "gateway", "agent", "broker", "--port", "0"], { env });
    defer(() => server.stop("SIGKILL"));
    await server.ready();
    const { thread } = slack.say("restart payments");
    await eventually(() => assert.deepEqual(slack.texts(thread), ["I may not."]));
    assert.equal(await server.stop(), 0);

    const root = collector.spans.find(({ name }) => name === "receive slack");
    const tool = collector.spans.find(({ name }) => name === "tools/call run_command");
    const trace = collector.spans.filter(({ traceId }) => traceId === tool.traceId);
    const parentOf = (span) => trace.find(({ spanId }) => spanId === span.parentSpanId)?.name ?? "";
    const edges = new Set(trace.map((span) => `${parentOf(span)} > ${span.name}`));
    assert.deepEqual([...edges].filter((edge) => !/GET|POST/.test(edge)).sort(), [
      " > receive slack",
      "invoke_agent > chat scripted",
      "invoke_agent > tools/call run_command",
      "receive slack > effect replies-slack",
      "receive slack > invoke_agent",
      "receive slack > task",
    ]);
    assert.match(root.attributes["user.id"], /^hmac:/);
    assert.deepEqual(
      [root.attributes["chat.space_id"], root.attributes["chat.thread_id"]],
      ["C1", thread],
    );
    assert.equal(tool.attributes["session.id"], root.attributes["session.id"]);
    assert.equal(root.resource["service.name"], "fleet-east");
    assert.match(model.requests[0].headers.traceparent, new RegExp(tool.traceId));
    assert.doesNotMatch(JSON.stringify(collector.spans), /payments|oncall|xoxb|flk_|model-key/);
  });
});
