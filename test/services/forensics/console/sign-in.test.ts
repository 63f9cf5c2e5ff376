import assert from "node:assert/strict";
import { generateKeyPair } from "jose";
import { eventually } from "../../../support/eventually.ts";
import { OidcProvider } from "../../../support/oidc.ts";
import { cleanup } from "../../../support/servers.ts";
import { adminKey, request, startStack } from "../../../support/stack.ts";

describe("signing in to the console", () => {
  const defer = cleanup(after);
  const oncall = { email: "OnCall@example.com", email_verified: true };
  let provider;
  let stack;
  let other;

  const post = (host, path, body?, token?) =>
    request(host.url, token, "POST", `/console/auth/${path}`, body);
  const whoami = (host, token) => request(host.url, token, "GET", "/v1/whoami");
  /** What a browser would come back from the provider with. */
  async function visit(person, host = stack) {
    provider.person = person;
    const { url, verifier } = (await post(host, "oidc/start")).body;
    const { headers } = await fetch(url, { redirect: "manual" });
    return { verifier, query: new URL(headers.get("location")).search };
  }
  const signIn = async (person, host = stack) =>
    post(host, "oidc/finish", await visit(person, host));
  function assertRefused({ status, body }, expected, message) {
    assert.equal(status, expected);
    assert.match(body.message, message);
  }

  before(async () => {
    provider = await OidcProvider.start(defer);
    const env = {
      ...provider.register("https://fleetlog.example.com"),
      FLEETLOG_OIDC_USERS: "oncall@example.com=operate, group:sre=forensics",
    };
    stack = await startStack(defer, { services: ["projector", "forensics"], env });
    other = await stack.replica(["forensics"]);
  });
  beforeEach(() => {
    const methods = ["client_secret_basic", "client_secret_post"];
    Object.assign(provider, { thin: false, spoil: {}, down: false, methods });
  });

  it("begins on one replica, ends on another, and signs out of both", async () => {
    const { token } = (await post(other, "oidc/finish", await visit(oncall))).body;
    const person = { identity: "user:oncall@example.com", grants: ["operate"] };
    for (const host of [stack, other]) assert.deepEqual((await whoami(host, token)).body, person);
    assert.ok(!JSON.stringify(await Array.fromAsync(stack.admin.replay())).includes(token));
    assert.equal((await request(stack.url, token, "DELETE", "/console/auth/session")).status, 200);
    await eventually(async () => assert.equal((await whoami(other, token)).status, 401));
  });

  it("asks for the claims that the ID token leaves out", async () => {
    provider.thin = true;
    const { token } = (await signIn({ ...oncall, groups: ["sre"] })).body;
    assert.deepEqual((await whoami(stack, token)).body.grants, ["forensics", "operate"]);
  });

  it("does not take userinfo's word for the ID token's address", async () => {
    Object.assign(provider, { thin: true, spoil: { email: oncall.email } });
    const visitor = { email: "visitor@example.org", email_verified: true };
    assertRefused(await signIn(visitor), 403, /does not say that .* is verified/);
  });

  it("admits nobody by default", async () => {
    const closed = await stack.replica(["forensics"], { FLEETLOG_OIDC_USERS: "" });
    assertRefused(await signIn(oncall, closed), 403, /not among FLEETLOG_OIDC_USERS/);
  });

  it("takes a code once, and only from the tab that asked for it", async () => {
    const [mine, theirs] = [await visit(oncall), await visit(oncall)];
    assertRefused(await post(stack, "oidc/finish", { ...mine, query: theirs.query }), 401, /state/);
    assert.equal((await post(stack, "oidc/finish", mine)).status, 200);
    assertRefused(await post(other, "oidc/finish", mine), 401, /invalid_grant/);
    assertRefused(await signIn(null), 401, /access_denied: declined/);
  });

  it("refuses an ID token that is not the provider's, for this client and this sign-in", async () => {
    const spoils = { aud: "another", iss: "https://example.org", nonce: "old", exp: 1 };
    for (const [claim, value] of Object.entries(spoils)) {
      provider.spoil = { [claim]: value };
      assertRefused(await signIn(oncall), 401, new RegExp(`"${claim}"`));
    }
    const { signingKey } = provider;
    Object.assign(provider, { spoil: {}, signingKey: (await generateKeyPair("RS256")).privateKey });
    assertRefused(await signIn(oncall), 401, /signature/);
    provider.signingKey = signingKey;
  });

  it("proves itself as the provider wants, once that is back from an outage", async () => {
    const secrets = { client_secret_basic: {}, none: { FLEETLOG_OIDC_CLIENT_SECRET: "" } };
    for (const [method, variables] of Object.entries(secrets)) {
      Object.assign(provider, { down: true, methods: [method] });
      const host = await stack.replica(["forensics"], variables);
      assertRefused(await post(host, "oidc/start"), 503, /no OpenID provider answers/);
      provider.down = false;
      assert.equal((await signIn(oncall, host)).status, 200);
    }
  });

  it("ends a session when its time is up", async () => {
    const brief = await stack.replica(["forensics"], { FLEETLOG_CONSOLE_SESSION: "200ms" });
    const { status, body } = await signIn(oncall, brief);
    assert.equal(status, 200);
    await eventually(async () => assert.equal((await whoami(stack, body.token)).status, 401));
  });

  it("does not start with half of the settings, or a provider on plain HTTP", async () => {
    const start = (variables) => stack.replica(["forensics"], variables);
    await assert.rejects(start({ FLEETLOG_PUBLIC_URL: "" }), /FLEETLOG_PUBLIC_URL: required/);
    await assert.rejects(start({ FLEETLOG_OIDC_CLIENT_ID: "" }), /CLIENT_ID: required/);
    await assert.rejects(start({ FLEETLOG_OIDC_ISSUER: "http://example.com" }), /https/);
  });

  it("trades a link's ticket, which is no key, for a session that cannot make keys", async () => {
    const { ticket } = (await post(stack, "links", undefined, adminKey)).body;
    assert.equal((await whoami(stack, ticket)).status, 401);
    const { token } = (await post(stack, "link", { ticket })).body;
    const { identity, grants } = (await whoami(other, token)).body;
    assert.deepEqual([identity, grants.includes("forensics")], ["apikey:admin", true]);
    assert.equal((await request(stack.url, token, "POST", "/v1/keys", { name: "x" })).status, 403);
    assert.equal((await post(stack, "links", undefined, token)).status, 403);
    assert.equal((await post(stack, "links")).status, 401);
    assertRefused(await post(stack, "link", { ticket: "unknown" }), 401, /expired/);
  });

  it("lets a link die with its key, and a key outlive signing out", async () => {
    const { token } = await stack.admin.createKey("keeper", ["keys"]);
    const { ticket } = (await post(stack, "links", undefined, token)).body;
    await request(stack.url, token, "DELETE", "/console/auth/session");
    assert.equal((await whoami(stack, token)).status, 200);
    await stack.admin.revokeKeys("keeper");
    assertRefused(await post(stack, "link", { ticket }), 401, /expired/);
  });

  it("serves the page at every deep link, under a policy that allows only itself", async () => {
    const page = await fetch(`${stack.url}/console/records/incidents/a.b:c?event=x`);
    assert.match(await page.text(), /^<!doctype html>/);
    const policy = page.headers.get("content-security-policy");
    assert.match(policy, /^default-src 'none'/);
    assert.doesNotMatch(policy, /unsafe|\*|:/);
    const script = `${stack.url}/console/assets/main.js`;
    const first = await fetch(script);
    assert.match(first.headers.get("content-type"), /^text\/javascript/);
    await first.body.cancel();
    const headers = { "if-none-match": first.headers.get("etag") };
    assert.equal((await fetch(script, { headers })).status, 304);
  });
});
