import assert from "node:assert/strict";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { grants } from "../../../schemas/keys.ts";
import { collect } from "../../../tools/cli/output.ts";
import { Client } from "../../../tools/client/index.ts";
import { eventually } from "../../support/eventually.ts";
import { startGithub } from "../../support/github/index.ts";
import { OidcProvider } from "../../support/oidc.ts";
import { cleanup, scratchFolder } from "../../support/servers.ts";
import { allServices, request, startStack } from "../../support/stack.ts";

/**
 * What each route needs, said here a second time on purpose. The first match counts, and a route
 * that matches nothing fails the test. `proof` is a signature, a ticket or another header.
 */
const routeNeeds = [
  [/^GET \/(healthz|readyz|openapi\.json|\.well-known\/agent-card\.json)$/, "nothing"],
  [/^GET \/console(\/\*|\/assets\/[\w.]+|\/auth\/methods)?$/, "nothing"],
  [/^POST \/console\/auth\/oidc\/start$/, "nothing"],
  [/^POST \/(webhooks\/github|token|console\/auth\/(link|oidc\/finish))$/, "proof"],
  [/^GET \/v1\/(whoami|classes(\/:\w+)?)$/, "credential"],
  [/ \/(mcp|a2a(\/\*)?|v1\/tool-calls|v1\/chat\/:session\/(messages|replies))$/, "credential"],
  [/^DELETE \/console\/auth\/session$/, "credential"],
  [/ \/v1\/(records|watch)\//, "role"],
  [/^POST \/v1\/classes$/, "classes"],
  [/ \/(v1\/keys|console\/auth\/links)\b/, "keys"],
  [/ \/webhooks\/alertmanager$/, "alerts"],
  [/ \/v1\/tasks\/:task\/token$/, "tasks"],
  [/ \/v1\/exec\b/, "exec"],
  [/ \/v1\/vcs\b/, "vcs"],
  [/ \/v1\/suggestions\b/, "suggest"],
  [/ \/v1\/audits\b/, "audits"],
  [/ \/v1\/(sql|replay|timeline|why|export|triage)\b/, "forensics"],
  [/ \/v1\/(doctor|reactors|effects|executor|rebuild|parked|mutes|masks|usage)\b/, "operate"],
];

const record = "incidents/x";
const audit = "compliance-audit";
const repository = "acme/infra";
const status = { op: "set", field: "status", value: "open" };

/** Each tool, with input that is valid, so that only access can refuse it. */
const toolNeeds = {
  list_classes: ["credential", {}],
  list_records: ["role", { class: "incidents" }],
  read_record: ["role", { record }],
  record_history: ["role", { record }],
  write_record: ["role", { record, based_on: "none", writes: [status] }],
  claim_task: ["role", { record, field: "remediation" }],
  save_checkpoint: ["role", { record, based_on: "none", sections: { progress: "x" } }],
  list_clusters: ["exec", {}],
  run_command: ["exec", { argv: ["kubectl", "version", "--client"] }],
  read_repository: ["suggest", { repository }],
  submit_suggestion: [
    "suggest",
    { repository, branch: "platform-agent/x", title: "x", files: [{ path: "x", content: "x" }] },
  ],
  audit_list: ["audits", {}],
  audit_start: ["audits", { audit }],
  audit_collect: ["audits", { audit }],
  audit_finish: ["audits", { audit, findings: {} }],
  audit_remediate: ["audits", { audit, findings: ["x"] }],
  sql: ["forensics", { query: "select 1" }],
  timeline: ["forensics", { record }],
  why: ["forensics", { event: "x" }],
};

describe("access", () => {
  const defer = cleanup(after);
  /** Every route that was registered, hidden or not. */
  const routes = [];
  /** By need: a key that has everything else. */
  const lacking = {};
  let stack;
  let document;

  const needOf = (route) => routeNeeds.find(([pattern]) => pattern.test(route))?.[1];
  const needing = (...needs) => routes.filter((route) => needs.includes(needOf(route)));
  const all = (keys, value) => Object.fromEntries(keys.map((key) => [key, value]));

  async function statusesOf(chosen, tokenFor) {
    const statuses = {};
    for (const route of chosen) {
      const [method, path] = route.split(" ");
      const url = path
        .replace(":class", "incidents")
        .replace(/:\w+|\*/g, "x")
        .replace(/past$/, "past?at=1m");
      const body = path.endsWith("/writes") ? status : undefined;
      statuses[route] = (await request(stack.url, tokenFor(route), method, url, body)).status;
    }
    return statuses;
  }

  async function mcp(token, method, params?) {
    const headers = { "content-type": "application/json" };
    headers.accept = "application/json, text/event-stream";
    const call = { jsonrpc: "2.0", id: 1, method, params };
    return (await request(stack.url, token, "POST", "/mcp", call, headers)).body.result;
  }

  async function errorOf(token, name, input) {
    const { content } = await mcp(token, "tools/call", { name, arguments: input });
    return JSON.parse(content[0].text).error;
  }

  before(async () => {
    const github = await startGithub(defer, { [repository]: { "README.md": "Hi\n" } });
    const provider = await OidcProvider.start(defer);
    const keyFile = join(await scratchFolder(defer), "app.pem");
    await writeFile(keyFile, github.app.privateKey);
    const env = {
      ...github.env,
      FLEETLOG_GITHUB_APP_ID: String(github.app.id),
      FLEETLOG_GITHUB_APP_KEY_FILE: keyFile,
      ...provider.register("http://127.0.0.1"),
      FLEETLOG_OIDC_USERS: "*",
    };
    const onStart = ({ fastify }) =>
      fastify.addHook("onRoute", ({ method, url }) => {
        routes.push(...[method].flat().map((one) => `${one} ${url}`));
      });
    subscribe("fastify.initialization", onStart);
    stack = await startStack(defer, { services: allServices, env });
    unsubscribe("fastify.initialization", onStart);
    await stack.addIncidents();
    document = (await request(stack.url, undefined, "GET", "/openapi.json")).body;
    for (const need of [...grants, "role"]) {
      // The forensics grant reads every record.
      const others = grants.filter((grant) => grant !== (need === "role" ? "forensics" : need));
      lacking[need] = (await stack.admin.createKey(`no-${need}`, others)).token;
    }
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

  it("has a stated need for every route, hidden or not, and for every tool", async () => {
    assert.deepEqual(needing(undefined), []);
    for (const hidden of ["POST /token", "POST /console/auth/oidc/finish", "GET /a2a/*"])
      assert.ok(routes.includes(hidden), hidden);
    const { tools } = await mcp(stack.token("admin"), "tools/list");
    assert.deepEqual(tools.map(({ name }) => name).sort(), Object.keys(toolNeeds).sort());
  });

  it("answers 401 without a credential, or with a wrong or revoked one", async () => {
    const guarded = needing("credential", "role", ...grants);
    const { token: revoked } = await stack.admin.createKey("gone", grants);
    await stack.admin.revokeKeys("gone");
    for (const token of [undefined, "wrong", `flk_${"x".repeat(43)}`, revoked])
      assert.deepEqual(await statusesOf(guarded, () => token), all(guarded, 401));
    assert.equal((await request(stack.url, undefined, "GET", "/metrics")).status, 401);
  });

  it("takes not even the admin key in place of a signature, a ticket or the broker", async () => {
    const statuses = await statusesOf(needing("proof"), () => stack.token("admin"));
    assert.deepEqual(statuses, {
      "POST /webhooks/github": 401,
      "POST /token": 401,
      "POST /console/auth/link": 400,
      "POST /console/auth/oidc/finish": 400,
    });
  });

  it("answers 403 to a key that has everything but the grant or role that is needed", async () => {
    const guarded = needing("role", ...grants);
    assert.deepEqual(
      await statusesOf(guarded, (route) => lacking[needOf(route)]),
      all(guarded, 403),
    );
    const mask = { secret: "a secret of some length", why: "a test" };
    assert.equal(
      (await request(stack.url, lacking.forensics, "POST", "/v1/masks", mask)).status,
      403,
    );
  });

  it("refuses each tool to a key that has everything but its grant or role", async () => {
    const errors = {};
    for (const [name, [need, input]] of Object.entries(toolNeeds))
      if (need !== "credential") errors[name] = await errorOf(lacking[need], name, input);
    assert.deepEqual(errors, all(Object.keys(errors), "FORBIDDEN"));
  });

  it("lets no grant, and no other role, stand in for the role that may write", async () => {
    const { write_record, claim_task } = toolNeeds;
    for (const name of ["admin", "communicator"]) {
      const errors = [
        (await stack.write(name, record, status)).body.error,
        (await stack.write(name, record, { op: "claim", field: "remediation" })).body.error,
        await errorOf(stack.token(name), "write_record", write_record[1]),
        await errorOf(stack.token(name), "claim_task", claim_task[1]),
      ];
      assert.deepEqual(errors, Array(4).fill("FORBIDDEN"));
    }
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
