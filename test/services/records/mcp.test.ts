import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { fleetlogScript } from "../../../tools/dev/launch.ts";
import { times } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { append, plan } from "../../support/specification.ts";
import { startStack } from "../../support/stack.ts";

const transports = {
  "streamable HTTP": (url, token) =>
    new StreamableHTTPClientTransport(new URL(`${url}/mcp`), {
      requestInit: { headers: { authorization: `Bearer ${token}` } },
    }),
  stdio: (url, token) =>
    new StdioClientTransport({
      command: process.execPath,
      args: [fleetlogScript, "mcp"],
      env: { FLEETLOG_URL: url, FLEETLOG_TOKEN: token },
    }),
};

for (const [name, transportOf] of Object.entries(transports)) {
  describe(`MCP over ${name}`, () => {
    const defer = cleanup(after);
    let stack;
    let client;
    const record = "incidents/a";
    const action = [{ op: "append", field: "actions_taken", value: "done" }];

    async function connect(token) {
      const client = new Client({ name: "test", version: "1" });
      defer(() => client.close());
      await client.connect(transportOf(stack.url, token));
      return client;
    }

    async function call(name, input) {
      const { content, isError = false } = await client.callTool({ name, arguments: input });
      return {
        isError,
        ...JSON.parse(content[0].text),
      };
    }

    before(async () => {
      stack = await startStack(defer);
      await stack.addIncidents();
      await stack.as("diagnoser").write(record, plan("restart"));
      client = await connect(stack.token("remediator"));
    });

    it("lists its tools, and the caller's rights", async () => {
      const { tools } = await client.listTools();
      const names = (readOnly) =>
        tools
          .filter(({ annotations }) => annotations.readOnlyHint === readOnly)
          .map(({ name }) => name);
      assert.deepEqual(names(true), [
        "list_classes",
        "list_records",
        "read_record",
        "record_history",
      ]);
      assert.deepEqual(names(false), ["write_record", "claim_task", "save_checkpoint"]);
      assert.deepEqual((await call("list_classes", {})).classes[0].your_rights.write, [
        "status",
        "actions_taken",
      ]);
    });

    it("works an incident, and says what to do when the plan has moved", async () => {
      assert.equal(
        (await call("list_records", { class: "incidents", filters: { planned_action: "restart" } }))
          .records[0].record,
        record,
      );
      const [{ version: token }] = (await call("claim_task", { record, field: "remediation" }))
        .written;
      assert.match(
        (await call("claim_task", { record, field: "remediation" })).next,
        /Another agent/,
      );
      const { premises } = await call("read_record", { record });
      await stack.as("diagnoser").write(record, plan("fail over", 1));
      const refusal = await call("write_record", { record, based_on: premises, writes: action });
      assert.deepEqual(
        [refusal.isError, refusal.error, refusal.moved.length],
        [true, "STALE_PREMISE", 1],
      );
      assert.match(
        refusal.next,
        /planned_action went from version 1 to 2, by apikey:diagnoser.*read_record/,
      );
      const based_on = (await call("read_record", { record })).premises;
      await call("write_record", { record, based_on, writes: action });
      await call("save_checkpoint", { record, based_on: "none", sections: { progress: "done" } });
      await call("claim_task", { record, field: "remediation", action: "release", token });
      const { history } = await call("record_history", { record });
      assert.deepEqual(
        history.slice(-3).map(({ op, author, outcome }) => `${op} ${author} ${outcome}`),
        ["append", "checkpoint", "release"].map((op) => `${op} apikey:remediator accepted`),
      );
    });

    it("takes no write that is silent about its premises, or beyond the caller's role", async () => {
      for (const based_on of [undefined, []]) {
        const { isError, message } = await call("write_record", {
          record: "incidents/b",
          based_on,
          writes: action,
        });
        assert.ok(isError && message.includes("based_on"), message);
      }
      const foreign = [{ op: "append", field: "symptoms", value: "x" }];
      assert.equal(
        (await call("write_record", { record: "incidents/b", based_on: "none", writes: foreign }))
          .error,
        "FORBIDDEN",
      );
      assert.equal((await call("read_record", { record: "incidents/b" })).error, "NOT_FOUND");
      assert.equal((await call("read_record", { record: "b" })).error, "INVALID_REQUEST");
    });

    it("shows only the end of a long list", async () => {
      await stack.as("detector").writeAll(
        "incidents/long",
        times(50, (index) => append("symptoms", index)),
      );
      const { version, entries } = (await call("read_record", { record: "incidents/long" })).fields
        .symptoms;
      assert.deepEqual([version, entries.length, entries[0].version], [50, 20, 31]);
    });

    it("needs a credential", () => assert.rejects(connect("wrong"), /UNAUTHENTICATED/));
  });
}
