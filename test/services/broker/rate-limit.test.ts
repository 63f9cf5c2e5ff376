import assert from "node:assert/strict";
import { mock } from "node:test";
import { Client } from "../../../services/broker/forge/client.ts";
import { startGithub } from "../../support/github/index.ts";
import { cleanup } from "../../support/servers.ts";

describe("GitHub's rate limit", () => {
  const defer = cleanup();

  it("is left alone until its reset, however far off that is", async () => {
    const repository = "acme/infra";
    const github = await startGithub(defer, { [repository]: { a: "a" } });
    const client = new Client({ get: async () => github.token }, 1000);
    const url = `${github.url}/repos/${repository}/issues`;
    const { signal } = new AbortController();
    const send = () => client.send({ repository, method: "GET", url, repeatable: true, signal });
    const lift = github.limit("primary", { seconds: 3000 });
    await assert.rejects(send(), { code: "FORGE_RATE_LIMITED" });
    lift();
    // No request may get through on this clock: Octokit's throttle is shared by the whole process.
    const laterMs = Date.now() + 2_000_000;
    const clock = mock.method(Date, "now", () => laterMs);
    defer(() => clock.mock.restore());
    await assert.rejects(send(), { code: "FORGE_RATE_LIMITED" });
  });
});
