import assert from "node:assert/strict";
import { mock } from "node:test";
import { Client } from "../../../services/broker/forge/client.ts";
import { startGithub } from "../../support/github/index.ts";
import { cleanup } from "../../support/servers.ts";

const repository = "acme/infra";
const hourMs = 3_600_000;

describe("the broker's client of GitHub", () => {
  const defer = cleanup();
  let github;
  let send;

  async function start(paceMs = 0) {
    github = await startGithub(defer, { [repository]: { a: "a" } });
    const client = new Client({ get: async () => github.token }, paceMs);
    const url = `${github.url}/repos/${repository}/issues`;
    send = (body?, { signal } = new AbortController()) =>
      client.send({
        repository,
        method: body ? "POST" : "GET",
        url,
        body,
        repeatable: !body,
        signal,
      });
  }

  /** Gives a function that sets the clock right again. */
  function setAhead(clock, aheadMs) {
    const now = clock.now.bind(clock);
    const mocked = mock.method(clock, "now", () => now() + aheadMs);
    const restore = () => mocked.mock.restore();
    defer(restore);
    return restore;
  }

  it("leaves a rate limit alone until its reset, however far off that is", async () => {
    await start(1000);
    const lift = github.limit("primary", { seconds: 3000 });
    await assert.rejects(send(), { code: "FORGE_RATE_LIMITED" });
    lift();
    setAhead(performance, 2_000_000);
    await assert.rejects(send(), { code: "FORGE_RATE_LIMITED" });
    assert.equal(github.requests.length, 1);
  });

  it("goes on after the wall clock has been ahead, and is set back", async () => {
    await start(1);
    const setBack = setAhead(Date, hourMs);
    await Promise.all([send(), send({ title: "Before" })]);
    github.limit("secondary", { seconds: 11 });
    await assert.rejects(send(), { code: "FORGE_RATE_LIMITED" });
    setBack();
    setAhead(performance, 11_000);
    await send({ title: "After" });
    assert.equal((await send()).data.length, 2);
  });

  it("tells the time to a reset by GitHub's clock", async () => {
    await start();
    const date = new Date(1_000_000).toUTCString();
    const headers = { date, "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1600" };
    github.fail(/issues$/, 403, 1, { headers });
    await assert.rejects(send(), ({ body }) => body.retry_after_seconds === 600);
  });

  it("sends a read three times at most, and a write once", async () => {
    await start();
    github.fail(/issues$/, 502, 9);
    for (const body of [undefined, { title: "Once" }])
      await assert.rejects(send(body), { code: "FORGE_UNAVAILABLE" });
    assert.deepEqual(
      github.requests.map(({ method }) => method),
      ["GET", "GET", "GET", "POST"],
    );
  });

  it("sees a write through when its caller leaves, and starts no other", async () => {
    await start();
    const caller = new AbortController();
    github.before(/POST/, () => caller.abort());
    assert.equal((await send({ title: "Sent" }, caller)).status, 201);
    await assert.rejects(send({ title: "Late" }, caller));
    assert.equal(github.requests.length, 1);
  });

  it("reads an answer with a number that no double holds, also from its cache", async () => {
    await start();
    github.repository().openIssue("alice").id = 2 ** 60;
    const answers = [await send(), await send()];
    assert.deepEqual(
      answers.map(({ status, data }) => [status, data[0].id]),
      [
        [200, 2 ** 60],
        [304, 2 ** 60],
      ],
    );
  });
});
