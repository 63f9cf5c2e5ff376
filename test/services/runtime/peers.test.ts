import assert from "node:assert/strict";
import { servicePaths } from "../../../services/runtime/peers.ts";
import { Client } from "../../../tools/client/index.ts";
import { freePort } from "../../../tools/dev/folder.ts";
import { serviceNames } from "../../../tools/service-names.ts";
import { eventually } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { append } from "../../support/specification.ts";
import { adminKey, allServices, deliver, request, startStack } from "../../support/stack.ts";

describe("services in separate processes", () => {
  const defer = cleanup(after);
  const { signal } = new AbortController();
  let stack;
  let front;

  const mcp = async (url, method, params?) => {
    const headers = {
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
    };
    return (
      await request(
        url,
        adminKey,
        "POST",
        "/mcp",
        { jsonrpc: "2.0", id: 1, method, params },
        headers,
      )
    ).body;
  };
  const pathsOf = async ({ url }) =>
    Object.keys((await request(url, undefined, "GET", "/openapi.json")).body.paths);

  before(async () => {
    stack = await startStack(defer, { services: allServices });
    await stack.addIncidents();
    front = await stack.replica(["agent"], { FLEETLOG_SERVICE_URL: stack.url });
  });

  it("know where every route is served", async () => {
    assert.deepEqual(
      Object.keys(servicePaths).sort(),
      serviceNames.filter((name) => name !== "minter").sort(),
    );
    const everywhere = await pathsOf(front);
    const prefixes = Object.values(servicePaths).flat();
    const isRouted = (path) =>
      everywhere.includes(path) ||
      prefixes.some((one) => path === one || path.startsWith(`${one}/`));
    assert.deepEqual(
      (await pathsOf(stack.host)).filter((path) => !isRouted(path)),
      [],
    );
  });

  it("pass on writes, refusals, signed webhooks and watches", async () => {
    const detector = stack.as("detector", front.url);
    await detector.write("incidents/a", append("symptoms", "one"));
    const changes = detector.watch("incidents/a", {
      after: (await detector.read("incidents/a")).position,
    });
    const next = changes.next();
    await detector.write("incidents/a", append("symptoms", "two"));
    assert.equal((await next).value.value, "two");
    await changes.return();
    await assert.rejects(detector.write("incidents/a", append("hypotheses", "x")), { status: 403 });
    await assert.rejects(new Client(front.url, { token: "wrong" }).get("incidents/a"), {
      status: 401,
    });
    assert.equal((await deliver(front.url, "ping", { zen: "é ".repeat(600_000) })).status, 200);
  });

  it("serve every MCP tool from any of them", async () => {
    const names = async (url) =>
      (await mcp(url, "tools/list")).result.tools.map(({ name }) => name);
    assert.deepEqual(await names(front.url), await names(stack.url));
    const { result } = await mcp(front.url, "tools/call", { name: "list_classes", arguments: {} });
    assert.equal(JSON.parse(result.content[0].text).classes[0].class, "incidents");
    assert.equal((await mcp(front.url, "tools/call", { name: "nothing" })).error.code, -32602);
  });

  it("call each other as themselves, and only they may say for whom", async () => {
    const body = append("symptoms", "x");
    await front.runtime.ownApi("fleetlog:triage")("/v1/records/incidents/b/writes", {
      body,
      origin: { onbehalfof: "user:zoë" },
      signal,
    });
    await stack.write("detector", "incidents/b", body, { "x-on-behalf-of": "user:other" });
    assert.deepEqual(
      await stack.rows(
        "select actor, on_behalf_of from events where record = 'incidents/b' order by sequence",
      ),
      [
        { actor: "fleetlog:triage", on_behalf_of: "user:zoë" },
        { actor: "apikey:detector", on_behalf_of: null },
      ],
    );
  });

  it("say so when one is away, or when the address leads back", async () => {
    const port = String(await freePort());
    const env = { FLEETLOG_SERVICE_URL: `http://127.0.0.1:${port}` };
    const alone = await stack.replica(["agent"], env);
    await assert.rejects(stack.as("admin", alone.url).get("incidents/a"), {
      code: "SERVICE_UNAVAILABLE",
    });
    await assert.rejects(alone.runtime.ownApi("fleetlog:triage")("/v1/classes", { signal }), {
      code: "SERVICE_UNAVAILABLE",
    });
    await stack.replica(["agent"], { ...env, FLEETLOG_PORT: port });
    await eventually(() =>
      assert.rejects(stack.as("admin", alone.url).get("incidents/a"), { code: "NOT_CONFIGURED" }),
    );
  });
});
