import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { packagePath } from "../../services/runtime/package.ts";
import { collect } from "../../tools/cli/output.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { a2aAgent } from "../support/a2a-agent.ts";
import { eventually } from "../support/eventually.ts";
import { cleanup } from "../support/servers.ts";
import { append, plan } from "../support/specification.ts";
import { startStack } from "../support/stack.ts";

describe("kslate sidecar", () => {
  const defer = cleanup();
  let stack;
  const replan = (text, replacing = 0, id = "a") =>
    stack.as("diagnoser").write(`incidents/${id}`, plan(text, replacing));
  const answerTo = ({ fields }) => ({
    writes: [append("actions_taken", `did ${fields.planned_action.value}`)],
  });
  const recorded = (...expected) =>
    eventually(async () => {
      const history = await collect(stack.admin.history("incidents/a"));
      const actions = history.filter(({ field }) => field === "actions_taken");
      assert.deepEqual(
        actions.map(({ value, based_on }) => `${value} on ${based_on[0]}`),
        expected,
      );
    });

  function sidecar(...how) {
    const words = [
      "sidecar",
      "incidents",
      "--reads",
      "planned_action",
      "--writes",
      "actions_taken",
      "--claim",
      "remediation",
      ...how,
    ];
    const env = {
      FLEETLOG_URL: stack.url,
      FLEETLOG_TOKEN: stack.token("remediator"),
      FLEETLOG_AGENT_TOKEN: "for-the-agent",
    };
    const launched = new Launched(words, {
      env,
      script: packagePath("dist", "tools", "cli", "kslate.js"),
    });
    defer(() => launched.stop());
    return launched;
  }

  async function httpAgent(answer) {
    const server = createServer(async (request, response) =>
      answer(await json(request), response, request),
    ).listen(0, "127.0.0.1");
    await once(server, "listening");
    defer(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${server.address().port}/decide`;
  }

  beforeEach(async () => {
    stack = await startStack(defer);
    await stack.addIncidents();
  });

  it("runs a command without its credential, and kills it when the plan moves", async () => {
    await replan("slow");
    const script = `read -r question; case $question in *slow*) echo started >&2; sleep 600;; esac
      echo '[{"op": "append", "field": "actions_taken", "entry": "token:'$FLEETLOG_TOKEN'"}]'`;
    const running = sidecar("--", "sh", "-c", script);
    await running.until(() => running.output.includes("started"));
    await replan("$(quick)", 1);
    await recorded("token: on planned_action@2");
    assert.equal(await running.stop(), 0);
  });

  it("posts to an HTTP agent, with the decision's key", async () => {
    await replan("restart");
    let seen;
    const url = await httpAgent((question, response, { headers }) => {
      seen = [headers.authorization, headers["idempotency-key"] === question.key, question.writes];
      response.end(JSON.stringify(answerTo(question)));
    });
    sidecar("--http", url);
    await recorded("did restart on planned_action@1");
    assert.deepEqual(seen, [
      "Bearer for-the-agent",
      true,
      { actions_taken: { op: "append", type: "append" } },
    ]);
  });

  it("reports each kind of bad answer, and writes nothing", async () => {
    const good = append("actions_taken", "x");
    const answers = {
      prose: ["I restarted it.", /malformed/],
      empty: ["", /malformed/],
      half: [JSON.stringify([good, { op: "append" }]), /malformed.*writes\[1\].field/],
      foreign: [JSON.stringify([good, append("symptoms", "x")]), /tried to append symptoms/],
      claiming: [JSON.stringify([{ op: "claim", field: "remediation" }]), /tried to claim/],
      huge: [" ".repeat(2_000_000), /over 1048576 bytes/],
      failing: [500, /answered 500/],
      mute: [undefined, /did not answer within 1 s/],
    };
    const url = await httpAgent(({ record }, response) => {
      const [answer] = answers[record.split("/")[1]];
      if (answer === 500) response.writeHead(500).end(JSON.stringify([good]));
      else if (answer !== undefined) response.end(answer);
    });
    const running = sidecar("--http", url, "--timeout", "1s", "--concurrency", "8");
    for (const id of Object.keys(answers)) await replan("restart", 0, id);
    for (const [id, [, message]] of Object.entries(answers)) {
      assert.match(
        await running.until(() =>
          running.output.split("\n").find((line) => line.startsWith(`incidents/${id}:`)),
        ),
        message,
      );
      const { fields, acks } = await stack.admin.get(`incidents/${id}`);
      assert.deepEqual([fields.actions_taken.version, acks], [0, undefined]);
    }
  });

  for (const [version, send] of [
    ["1.0", "SendMessage"],
    ["0.3", "message/send"],
  ]) {
    it(`asks an A2A ${version} agent, and cancels its task when the plan moves`, async () => {
      const agent = await a2aAgent(defer, version, async (text) => {
        const question = JSON.parse(text.split("\n\n")[2]);
        if (question.fields.planned_action.value === "slow") await new Promise(() => {});
        if (question.fields.planned_action.value === "impossible") throw new Error();
        return `Here you are:\n\`\`\`json\n${JSON.stringify(answerTo(question))}\n\`\`\``;
      });
      await replan("slow");
      const running = sidecar("--a2a", agent.url);
      await running.until(() => agent.methods.size > 1);
      await replan("impossible", 1);
      await running.until(() => running.output.includes("TASK_STATE_FAILED"));
      await replan("quick", 2);
      await recorded("did quick on planned_action@3");
      assert.deepEqual([agent.cancelled.length, agent.methods.has(send)], [1, true]);
    });
  }
});
