import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { get, IncomingMessage, ServerResponse } from "node:http";
import { createInterface } from "node:readline";
import { Watches } from "../../../services/records/watch.ts";
import { collect } from "../../../tools/cli/output.ts";
import { times } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { append, set } from "../../support/specification.ts";
import { startStack } from "../../support/stack.ts";

describe("watching records", () => {
  const defer = cleanup();
  let stack;
  const report = (id, entry) =>
    stack.as("detector").write(`incidents/${id}`, append("symptoms", entry));
  const values = (entries) => entries.map(({ value }) => value);

  async function rawWatch(path, headers = {}) {
    const authorization = `Bearer ${stack.token("operator")}`;
    const [response] = await once(
      get(stack.url + path, { headers: { authorization, ...headers } }),
      "response",
    );
    defer(() => response.destroy());
    return response;
  }

  async function* entriesOf(response) {
    for await (const line of createInterface(response)) {
      if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
    }
  }

  beforeEach(async () => {
    stack = await startStack(defer);
    await stack.addIncidents();
  });

  it("sends a record's changes from now on, and neither other records' nor refusals", async () => {
    await report("a", "before");
    const response = await rawWatch("/v1/records/incidents/a/watch");
    assert.equal(response.headers["content-type"], "text/event-stream");
    await report("b", "elsewhere");
    await stack.write("communicator", "incidents/a", set("status", "open"));
    await report("a", "after");
    assert.deepEqual(values(await collect(entriesOf(response), 1)), ["after"]);
  });

  it("resumes from any position, also inside a commit", async () => {
    await stack.as("detector").writeAll(
      "incidents/a",
      times(4, (index) => append("symptoms", index)),
    );
    await report("a", 4);
    const all = await collect(stack.as("operator").history("incidents/a"));
    for (const path of ["/v1/watch/incidents?after=0", "/v1/records/incidents/a/watch"]) {
      for (const [index, { position }] of all.slice(0, -1).entries()) {
        const response = await rawWatch(path, { "last-event-id": position });
        assert.deepEqual(await collect(entriesOf(response), 4 - index), all.slice(index + 1));
      }
    }
  });

  it("misses nothing between a read and a watch, or across a restart", async () => {
    await report("a", 0);
    const { position } = await stack.as("operator").read("incidents/a");
    await report("a", 1);
    const watching = collect(stack.as("operator").watch("incidents", { after: position }), 3);
    await report("a", 2);
    await stack.restart();
    await report("a", 3);
    assert.deepEqual(values(await watching), [1, 2, 3]);
  });

  it("holds little for a watcher that does not read, and later gives it everything", async () => {
    const sockets = [];
    stack.host.runtime.http.server.on("connection", (socket) => sockets.push(socket));
    const response = await rawWatch("/v1/watch/incidents");
    for (let index = 0; index < 200; index++)
      await report(index, `${index} ${"x".repeat(150_000)}`);
    assert.ok(sockets[0].writableLength < 1_000_000, `${sockets[0].writableLength} bytes are held`);
    const seen = values(await collect(entriesOf(response), 200));
    assert.deepEqual(
      seen.map((value) => Number.parseInt(value, 10)),
      times(200, (index) => index),
    );
  });

  it("sends nothing more once the key is revoked", async () => {
    const response = await rawWatch("/v1/watch/incidents");
    await stack.admin.revokeKeys("operator");
    await report("a", "private");
    assert.deepEqual(await collect(entriesOf(response)), []);
  });

  it("refuses a position that the log has not reached", async () => {
    const { status, body } = await stack.call("operator", "GET", "/v1/watch/incidents?after=999.0");
    assert.deepEqual([status, body.error], [400, "INVALID_REQUEST"]);
  });
});

describe("the limit on watchers", () => {
  it("holds for those that arrive together, and has room again when one ends", async () => {
    const classes = Object.assign(new EventEmitter(), { peek() {} });
    const watches = new Watches({ classes, open: async () => ({ sequence: 1 }) });
    const accept = (count) =>
      Promise.all(times(count, () => watches.accept({}).catch(({ code }) => code)));
    const streams = await accept(10_001);
    assert.equal(streams.indexOf("OVERLOADED"), 10_000);
    await streams[0](new ServerResponse(new IncomingMessage()), AbortSignal.abort());
    assert.equal((await accept(2)).indexOf("OVERLOADED"), 1);
  });
});
