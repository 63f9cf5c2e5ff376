import assert from "node:assert/strict";
import * as fc from "fast-check";
import { trailText } from "../../../services/runtime/trail-text.ts";
import { Launched } from "../../../tools/dev/launch.ts";
import { callTool } from "../../support/broker.ts";
import { chatFile, startWorker } from "../../support/chat/gateway.ts";
import { eventually, times } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { adminKey, request, startStack } from "../../support/stack.ts";

const token = `ghp_${"a1".repeat(18)}`;

describe("text in the audit trail", () => {
  const cases = [
    ["mail ana@example.com.", "mail [REDACTED_EMAIL]."],
    ["a@gserviceaccount.com.example.org", "[REDACTED_EMAIL]"],
    ["DB_PASSWORD=swordfish --apiKey: 'a b' next", "DB_PASSWORD=§ --apiKey: § next"],
    ["note: password=a", "note: password=§"],
    ["Authorization: Bearer abc", "Authorization: §"],
    ["use Basic dXNlcjpwYXNzd29yZA==", "use Basic §"],
    ["data:\r\n  a: YQ==\r\n  b: |\r\n    c\r\nkind: X", "data:\r\n  a: §\n  b: §\nkind: X"],
    ['{"data":{"a":"YQ=="}}', '{"data":{§}}'],
    [
      { accessToken: "a", auth: { user: "b" }, max_token: 5 },
      '{"accessToken":"§","auth":"§","max_token":5}',
    ],
    [{ kind: "Secret", data: { a: "b" } }, '{"kind":"Secret","data":"§"}'],
    [[{ name: "API_KEY", value: "a" }], '[{"name":"API_KEY","value":"§"}]'],
    [{ [token]: 1 }, '{"§":1}'],
  ];
  it("loses credentials and addresses", () => {
    for (const [given, expected] of cases)
      assert.equal(trailText(given, 2000), expected.replaceAll("§", "[REDACTED_SECRET]"));
  });

  it("keeps what only looks like them", () => {
    const text =
      "tokenizer=a author: apikey:b bot@p.iam.gserviceaccount.com plan@2 pkg@1.2.3 Basic authentication";
    assert.equal(trailText(text, 2000), text);
  });

  it("is redacted before it is cut, wherever the cut falls", () =>
    fc.assert(
      fc.property(fc.nat(60), (length) => {
        const text = trailText(`😀😀 ${token} and so on`, length);
        assert.ok(!text.includes("ghp") && text.isWellFormed());
        assert.equal(text.endsWith("...(truncated)"), length < 32);
      }),
    ));

  it("takes anything, long runs and deep nests included", async () => {
    await fc.assert(fc.property(fc.jsonValue(), (value) => trailText(value, 50).length <= 64));
    for (const unit of [
      "a",
      "a@",
      "a.",
      "a@a.",
      "token=",
      "token='",
      "data:{",
      "data:\n ",
      " ",
      "Basic ",
      "data: #",
    ])
      assert.ok(trailText(`@ata: ${unit.repeat(100_000)}`, 50).length <= 64);
    assert.match(trailText(JSON.parse("[".repeat(1e5) + "]".repeat(1e5)), 50), /too deeply/);
  });
});

describe("the audit trail", () => {
  const defer = cleanup(after);
  let stack;
  let served;
  let servedUrl;
  const submit = (name, ...records) => stack.call(name, "POST", "/v1/tool-calls", { records });
  const printed = () =>
    served.output
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((line) => line.event_type);

  before(async () => {
    const env = { FLEETLOG_CHAT: await chatFile(defer, { executor: { bus: "worker" } }) };
    stack = await startStack(defer, { services: ["gateway", "projector", "forensics"], env });
    served = new Launched(["serve", "gateway"], { env: stack.environment });
    defer(() => served.stop("SIGKILL"));
    await stack.addIncidents();
    servedUrl = await served.ready();
  });

  it("has each MCP call, refused or not, in SQL and as the same lines on standard output", async () => {
    const write = { op: "append", field: "symptoms", value: `${token} ${"x".repeat(3000)}` };
    const input = { record: "incidents/a", based_on: "none", writes: [write] };
    for (const [name, given] of [
      ["write_record", input],
      ["write_record", {}],
      ["unheard of", {}],
    ])
      await callTool(servedUrl, stack.token("detector"), name, given);
    const rows = await stack.rows(
      "select tool, status, outcome, record, length(args) from tool_calls where service = 'mcp' order by time",
    );
    assert.deepEqual(rows.map(Object.values), [
      ["write_record", "completed", "accepted", "incidents/a", 2014],
      ["write_record", "rejected", "INVALID_REQUEST", null, 2],
      ["other", "rejected", "NOT_FOUND", null, null],
    ]);
    const stored = await stack.rows("select data from audit_records order by sequence, index");
    await eventually(() =>
      assert.deepEqual(
        printed(),
        stored.map(({ data }) => data),
      ),
    );
    const { timestamp, request_id, args, ...first } = printed()[0];
    assert.deepEqual(first, {
      ...{ event_type: "tool_call_start", audit_event: "tool_call_start", severity: "INFO" },
      ...{ logger: "fleetlog.mcp", tool: "write_record", record: "incidents/a", status: "started" },
      ...{ principal: "apikey:detector", session_id: "", task_id: "" },
    });
    assert.match(args, /"\[REDACTED_SECRET\] x+\.\.\.\(truncated\)$/);
  });

  it("has each stage of a chat turn once, with two replicas and a restart", async () => {
    const worker = startWorker(defer, stack.nats.url);
    const say = (id, text) =>
      request(
        stack.url,
        stack.host.identity.ownToken("user:ana@example.com"),
        "POST",
        "/v1/chat/s/messages",
        { id, text },
      );
    const stages = async () =>
      (
        await stack.rows(
          "select data from audit_records where service = 'gateway' order by sequence, index",
        )
      ).map(({ data }) => data);
    const reach = (count) => eventually(async () => assert.equal((await stages()).length, count));
    assert.ok((await say("1", "ask bo@example.com")).status < 300);
    const job = await worker.next();
    await job.progress("looking");
    await reach(3);
    const answer = job.ask("which one?");
    await reach(4);
    await say("2", "the first");
    await answer;
    job.finish("y".repeat(5000));
    await reach(6);
    await stack.restart();
    await say("3", "again");
    await reach(8);
    const turn = (await stages()).slice(0, 6);
    assert.deepEqual(
      turn.map(({ event_type, text }) => [event_type, text]),
      [
        ["gateway_dispatch", "ask [REDACTED_EMAIL]"],
        ["chat_message_start", undefined],
        ["chat_message_step", "looking"],
        ["approval_request", "which one?"],
        ["approval_response", "the first"],
        ["chat_message_end", `${"y".repeat(4000)}...(truncated)`],
      ],
    );
    const ids = new Set(turn.map((one) => `${one.principal} ${one.session_id} ${one.task_id}`));
    assert.match([...ids].join(), /^hmac:[0-9a-f]{32} [0-9a-f]{32} task-\w+$/);
    assert.doesNotMatch(served.output, /example\.com/);
  });

  it("takes an outside agent's calls as its own, and a repeat once", async () => {
    const call = { tool: "curl", request_id: "r", task_id: "t", principal: "apikey:admin" };
    const start = { ...call, event_type: "tool_call_start", args: { token } };
    await submit("diagnoser", start);
    for (const _ of [1, 2])
      assert.deepEqual((await submit("operator", start, { ...call, duration_ms: 5 })).body, {
        recorded: 2,
      });
    const rows = await stack.rows(
      "select principal, status, args, correlation_id from tool_calls where service = 'agents' order by 1",
    );
    assert.deepEqual(rows.map(Object.values), [
      ["apikey:diagnoser", "started", '{"token":"[REDACTED_SECRET]"}', "t"],
      ["apikey:operator", "completed", '{"token":"[REDACTED_SECRET]"}', "t"],
    ]);
    assert.deepEqual(await stack.rows("select * from parked_events"), []);
    assert.equal(
      (await submit("operator", { ...call, event_type: "tool_execution_audit" })).status,
      400,
    );
  });

  it("bounds each outside agent, and keeps the end of the stream for the broker", async () => {
    const batch = times(100, () => ({ tool: "a" }));
    const answers = await Promise.all(times(13, () => submit("responder", ...batch)));
    assert.deepEqual(answers.map(({ status }) => status).sort(), [...times(12, () => 200), 429]);
    const other = await startStack(defer, { env: { FLEETLOG_QUOTA_AUDIT: "20KiB" } });
    const records = batch.slice(0, 2);
    await eventually(async () => {
      const { body } = await other.call("admin", "POST", "/v1/tool-calls", { records });
      assert.match(body.message, /kept for the broker/);
    });
    const fresh = await other.replica(["records", "broker"]);
    assert.deepEqual(await callTool(fresh.url, adminKey, "list_classes", {}), { classes: [] });
    await request(fresh.url, adminKey, "POST", "/v1/exec", { argv: ["sh"] });
    const metrics = await (await fetch(fresh.metricsUrl)).text();
    assert.match(metrics, /^fleetlog_audit_records_unlogged_total 2$/m);
  });
});
