import assert from "node:assert/strict";
import { collect } from "../../../tools/cli/output.ts";
import { Client } from "../../../tools/client/index.ts";
import { eventually } from "../../support/eventually.ts";
import { cleanup } from "../../support/servers.ts";
import { allServices, request, startStack } from "../../support/stack.ts";

describe("access", () => {
  const defer = cleanup(after);
  let stack;
  let document;

  async function statusesFor(token) {
    const statuses = {};
    for (const [path, operations] of Object.entries(document.paths)) {
      for (const method of Object.keys(operations).map((name) => name.toUpperCase())) {
        const url = path.replace("{class}", "incidents").replace(/{\w+}/, "x");
        statuses[`${method} ${path}`] = (await request(stack.url, token, method, url)).status;
      }
    }
    return statuses;
  }
  const routesWithout = (statuses, status) =>
    Object.keys(statuses)
      .filter((route) => statuses[route] !== status)
      .sort();
  const open = ["GET /healthz", "GET /openapi.json", "GET /readyz"]
    .concat("GET /.well-known/agent-card.json")
    .sort();

  before(async () => {
    stack = await startStack(defer, { services: allServices });
    await stack.addIncidents();
    document = (await request(stack.url, undefined, "GET", "/openapi.json")).body;
  });

  it("describes its routes from the schemas", () => {
    const { schema } =
      document.paths["/v1/records/{class}/{id}/writes"].post.requestBody.content[
        "application/json"
      ];
    assert.match(JSON.stringify(schema), /#\/components\/schemas\/Write/);
    for (const [, name] of JSON.stringify(document).matchAll(/"#\/components\/schemas\/(\w+)"/g)) {
      assert.ok(document.components.schemas[name], name);
    }
  });

  it("answers nothing but health checks and its description without a credential", async () => {
    for (const token of [undefined, "wrong", `flk_${"x".repeat(43)}`]) {
      assert.deepEqual(routesWithout(await statusesFor(token), 401), open);
    }
    assert.equal((await request(stack.url, undefined, "GET", "/metrics")).status, 401);
  });

  it("lets a key with no role and no grant do nothing but ask who it is, and chat", async () => {
    const statuses = await statusesFor((await stack.admin.createKey("nobody")).token);
    const allowed = Object.keys(statuses)
      .filter((route) => statuses[route] === 200)
      .sort();
    assert.deepEqual(
      allowed,
      [
        ...open,
        "GET /v1/classes",
        "GET /v1/whoami",
        "GET /v1/chat/{session}/replies",
        "POST /a2a",
      ].sort(),
    );
  });

  it("creates a key that works on every replica at once, and revokes it on all", async () => {
    const other = await stack.replica(["github"]);
    const { token, id } = await stack.admin.createKey("ci", ["forensics"]);
    const second = await stack.admin.createKey("ci");
    const whoami = (token) => new Client(other.url, { token, retryForMs: 0 }).whoami();
    assert.deepEqual(await whoami(token), { identity: "apikey:ci", grants: ["forensics"] });
    await stack.admin.revokeKeys(id);
    await eventually(() => assert.rejects(whoami(token), { status: 401 }));
    assert.equal((await whoami(second.token)).identity, "apikey:ci");
    await stack.admin.revokeKeys("ci");
    await stack.restart();
    assert.equal((await request(stack.url, second.token, "GET", "/v1/whoami")).status, 401);
    await assert.rejects(stack.admin.revokeKeys("never"), { status: 404 });
  });

  it("keeps no token in the log, and shows none again", async () => {
    const { token } = await stack.admin.createKey("private");
    const kept = JSON.stringify([
      await collect(stack.admin.replay()),
      await stack.admin.listKeys(),
    ]);
    assert.ok(kept.includes("private") && !kept.includes(token.slice(4, 20)));
  });

  it("lets no key hand out a grant that it lacks", async () => {
    const { token } = await stack.admin.createKey("keeper", ["keys"]);
    await assert.rejects(new Client(stack.url, { token }).createKey("spy", ["forensics"]), {
      status: 403,
    });
  });
});
