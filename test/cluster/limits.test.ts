import assert from "node:assert/strict";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { Client } from "../../tools/client/index.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { audit, documentOf, manual, stream } from "../support/audit/documents.ts";
import { puppetPrograms } from "../support/broker.ts";
import { chatFile, startWorker } from "../support/chat/gateway.ts";
import { times } from "../support/eventually.ts";
import { startGithub } from "../support/github/index.ts";
import { cleanup, testDatabase, testNats } from "../support/servers.ts";
import { append, set } from "../support/specification.ts";
import { adminKey, deliver, openClass, request, webhookSecret } from "../support/stack.ts";

const [KiB, MiB] = [2 ** 10, 2 ** 20];
/** Half of the least that the chart gives a process. */
const heapMiB = 512;
const repository = "acme/infra";

const text = (length) => "x".repeat(length);
const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
/** A JSON list of about so many bytes. */
const list = (item, bytes) => `[${`${item},`.repeat(bytes / (item.length + 1))}${item}]`;

describe(`one process with every service and a heap of ${heapMiB} MiB`, () => {
  const defer = cleanup(after);
  let env;
  let server;
  let url;
  let writer;
  let serial = 0;

  const post = (path, body, token = adminKey) => request(url, token, "POST", path, body);
  const get = (path) => request(url, adminKey, "GET", path);
  const write = (body, id = `r${++serial}`) =>
    post(`/v1/records/limits/${id}/writes`, body, writer);
  const note = (entry, rest = {}) => append("notes", entry, rest);
  const sql = (query, rest = {}) => post("/v1/sql", { query, wait: false, ...rest });
  const exec = (words, rest = {}) => post("/v1/exec", { argv: ["kubectl", ...words], ...rest });
  const alert = (rest = {}) => ({ status: "resolved", startsAt: "2027-01-01T00:00:00Z", ...rest });
  const alerts = (body) => post("/webhooks/alertmanager", body);
  const commit = (files) =>
    post("/v1/vcs/commit", {
      repository,
      branch: `platform-agent/${++serial}`,
      message: "x",
      files,
    });
  const suggest = (rest) =>
    post("/v1/suggestions", {
      ...{ repository, branch: `platform-agent/${++serial}`, title: "x" },
      ...{ files: filesOf(1, 1), ...rest },
    });
  const filesOf = (count, bytes) =>
    times(count, (index) => ({ path: `f${index}`, content: text(bytes) }));
  const finish = (body) => post(`/v1/audits/${audit}/finish`, body);
  const mcp = (body) =>
    request(url, adminKey, "POST", "/mcp", body, {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
    });

  async function start() {
    server = new Launched(["serve"], { env });
    url = await server.ready();
  }

  before(async () => {
    const github = await startGithub(defer, { [repository]: { "README.md": "Hi\n" } });
    const { id, ...settings } = stream;
    env = {
      ...github.env,
      NODE_OPTIONS: `--max-old-space-size=${heapMiB}`,
      NATS_URL: (await testNats(defer)).url,
      DATABASE_URL: await testDatabase(),
      FLEETLOG_PORT: "0",
      FLEETLOG_ADMIN_KEY: adminKey,
      GITHUB_WEBHOOK_SECRET: webhookSecret,
      ...(await puppetPrograms(defer)).env,
      FLEETLOG_CHAT: await chatFile(defer, { executor: { bus: "worker" } }),
      FLEETLOG_AUDITS: await chatFile(defer, { streams: { [id]: settings } }),
    };
    defer(() => server.stop("SIGKILL"));
    await start();
    const admin = new Client(url, { token: adminKey });
    await admin.applyClass(
      openClass("limits", { any: { type: "any" }, notes: { type: "append" } }),
    );
    writer = (await admin.createKey("writer")).token;
    await admin.sql("select 1");
  });

  // So that one crash fails one test.
  afterEach(async () => {
    if (await get("/healthz").catch(() => undefined)) return;
    await server.stop("SIGKILL");
    await start();
  });

  // What is limited, the most that is taken, how far above that is tried, and the refusal.
  for (const [what, most, far, refusal, send] of [
    ["a record's id", 200, 1000, 400, (n) => write(note(1), text(n))],
    ["a write's bytes", 256 * KiB - 99, 200 * MiB, 413, (n) => write(note(text(n)))],
    ["writes at once", 100, 5000, 400, (n) => write({ writes: times(n, () => note(1)) })],
    ["premises", 256, 30_000, 400, (n) => write(note(1, { based_on: times(n, () => "any@0") }))],
    ["evidence", 4096, 200 * KiB, 400, (n) => write(note(1, { evidence: text(n) }))],
    [
      "a value's depth",
      64,
      100_000,
      400,
      (n) => write(JSON.stringify(set("any", "@")).replace('"@"', nested(n))),
    ],
    ["a page of records", 1000, 1e9, 400, (n) => get(`/v1/records/limits?limit=${n}`)],
    [
      "a webhook's bytes",
      25 * MiB - 99,
      200 * MiB,
      413,
      (n) => deliver(url, "ping", { zen: text(n) }),
    ],
    ["a webhook's depth", 499, 1e6, 400, (n) => deliver(url, "ping", `{"zen":${nested(n)}}`)],
    ["alerts at once", 10_000, 250_000, 400, (n) => alerts({ alerts: times(n, () => alert()) })],
    [
      "alerts' bytes",
      16 * MiB - 999,
      200 * MiB,
      413,
      (n) => alerts({ alerts: [alert({ annotations: { a: text(n) } })] }),
    ],
    ["a mute's days", 30, 30_000, 400, (n) => post("/v1/mutes", { namespace: "a", for: `${n}d` })],
    [
      "a chat message",
      16_384,
      900 * KiB,
      400,
      (n) => post("/v1/chat/a/messages", { id: "a", text: text(n) }),
    ],
    [
      "tool calls at once",
      100,
      50_000,
      400,
      (n) => post("/v1/tool-calls", { records: times(n, () => ({ tool: "a" })) }),
    ],
    [
      "a query's rows",
      100_000,
      1e9,
      400,
      (n) => sql("select generate_series(1, 1e6)", { limit: n }),
    ],
    ["a page of history", 1000, 1e9, 400, (n) => get(`/v1/records/limits/r1/history?limit=${n}`)],
    ["a timeline's entries", 50_000, 1e9, 400, (n) => get(`/v1/timeline/limits/r1?limit=${n}`)],
    ["a query's seconds", 300, 1e9, 400, (n) => sql("select 1", { timeout_seconds: n })],
    ["a command's words", 256, 200_000, 400, (n) => exec(["get", ...times(n - 2, () => "a")])],
    [
      "a command's KiB",
      63,
      900,
      400,
      (n) => exec(["get", "pods", ...times(Math.ceil(n / 9), () => text(9 * KiB))]),
    ],
    ["a command's seconds", 230, 1e9, 400, (n) => exec(["get", "pods"], { timeoutSeconds: n })],
    ["a committed file", 4 * MiB, 30 * MiB, 413, (n) => commit(filesOf(1, n))],
    ["a commit's MiB", 31, 200, 413, (n) => commit(filesOf(n, MiB))],
    ["a suggestion's files", 1000, 200_000, 400, (n) => suggest({ files: filesOf(n, 1) })],
    ["a suggestion's MiB", 15, 200, 413, (n) => suggest({ files: filesOf(n, MiB) })],
    ["a suggestion's description", 60_000, 20 * MiB, 400, (n) => suggest({ body: text(n) })],
    [
      "a secret to mask",
      16_384,
      900 * KiB,
      400,
      (n) => post("/v1/masks", { secret: "y".repeat(n), why: "a test" }),
    ],
  ]) {
    it(`takes ${most} and refuses ${far} for ${what}`, async () => {
      const [below, above] = [await send(most), await send(far)];
      assert.deepEqual(
        [below.status, above.status],
        [200, refusal],
        JSON.stringify(below.body).slice(0, 300),
      );
    });
  }

  it("lets a list grow to 32 MiB, and reads it back", async () => {
    const errors = new Set();
    for (let count = 0; count < 140; count++)
      errors.add((await write(note(text(255 * KiB)), "full")).body.error);
    assert.deepEqual([...errors], [undefined, "RECORD_FULL"]);
    assert.equal((await get("/v1/records/limits/full")).body.fields.notes.version, 128);
  });

  it("answers a query with 60 MiB, and with no more however much it selects", async () => {
    const rowsOf = (count, bytes) =>
      sql(`select repeat('x', ${bytes}) from generate_series(1, ${count})`);
    assert.equal((await rowsOf(60, MiB)).body.rows.length, 60);
    for (const answer of [await rowsOf(2000, MiB), await rowsOf(1, 600 * MiB)])
      assert.ok(answer.body.truncated || answer.status === 413, `${answer.status}`);
  });

  it("takes 64 queries at once, and refuses the rest of 1,000", async () => {
    const statusesOf = async (count) => {
      const answers = await Promise.all(times(count, () => sql("select 1")));
      return new Set(answers.map(({ status }) => status));
    };
    assert.deepEqual(await statusesOf(64), new Set([200]));
    assert.deepEqual(await statusesOf(1000), new Set([200, 429]));
  });

  it("passes on the largest layout, and only the text beside a far larger one", async () => {
    const layoutOf = (factor) => {
      const many = (count, make) => times(count * factor, make);
      const cells = (length) => times(10, () => text(length));
      const table = { columns: cells(40), rows: many(50, () => cells(200)) };
      const item = { title: text(256), status: "pending", note: text(300), result: text(256) };
      const steps = times(6, () => text(300));
      return {
        ...{ headline: text(150), note: text(300), detail: text(2000) },
        rows: many(20, () => ({ text: text(300), detail: text(300) })),
        after: many(5, () => text(300)),
        fold: { title: text(40), text: text(12_000), table },
        choices: many(10, () => ({ text: text(75), reply: text(400) })),
        links: many(10, () => ({ text: text(75), url: `https://a.example/${text(2982)}` })),
        plan: { title: text(256), items: many(20, (n) => ({ id: `${n}`, steps, ...item })) },
      };
    };
    startWorker(defer, env.NATS_URL, (job) => ({
      text: "beside",
      structured: layoutOf(Number(job.text) || 0),
    }));
    const partsAt = async (factor) => {
      const parts = [{ text: `${factor}` }];
      const message = { messageId: `m${++serial}`, role: "ROLE_USER", parts };
      const headers = { "a2a-version": "1.0", "content-type": "application/json" };
      const call = { jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } };
      const { body } = await request(url, adminKey, "POST", "/a2a", call, headers);
      return body.result.task.artifacts[0].parts;
    };
    assert.deepEqual(await partsAt(1), [
      { text: "beside" },
      { data: { schema: "kube-agents.chat/v1", ...layoutOf(1) } },
    ]);
    assert.deepEqual(await partsAt(2), [{ text: "beside" }]);
    assert.deepEqual(await partsAt(100), [{ text: "beside … (cut short)" }]);
  });

  it("takes 1,200 tool calls a minute from one identity, and no more", async () => {
    const body = { records: times(100, () => ({ tool: "a" })) };
    const answers = await Promise.all(times(40, () => post("/v1/tool-calls", body, writer)));
    const countOf = (wanted) => answers.filter(({ status }) => status === wanted).length;
    assert.deepEqual([countOf(200), countOf(429)], [12, 28]);
  });

  it("refuses a bundle of far over 64 MiB", async () => {
    const { body } = await post("/v1/vcs/publish", { repository, bundle: text(200 * MiB) });
    assert.equal(body.error, "BUNDLE_TOO_LARGE");
  });

  it("takes 20,000 findings", async () => {
    const findings = documentOf(times(20_000, (index) => manual(`app-${index}`)));
    assert.equal((await finish({ findings, dry_run: true })).status, 200);
  });

  // Within the limit on bytes, and as costly as those bytes can be: each item is an object or a fault.
  for (const [what, send] of [
    ["a webhook", () => deliver(url, "ping", `{"zen":${list("{}", 24 * MiB)}}`)],
    ["alerts", () => alerts(`{"alerts":${list("{}", 15 * MiB)}}`)],
    [
      "an alert's labels",
      () => alerts({ alerts: [alert({ labels: Object.fromEntries(times(1e6, (n) => [n, 0])) })] }),
    ],
    ["a commit", () => post("/v1/vcs/commit", `{"files":${list("{}", 31 * MiB)}}`)],
    ["a bundle", () => post("/v1/vcs/publish", list("{}", 80 * MiB))],
    ["findings", () => finish(`{"dry_run":true,"findings":{"findings":${list("{}", 590_000)}}}`)],
    [
      "what findings declare",
      () => finish(`{"dry_run":true,"findings":{"declared":${list("{}", 2 * MiB)}}}`),
    ],
    ["fixes", () => finish(`{"files":${list("{}", 2 * MiB)}}`)],
    ["a report", () => finish(`{"findings":${list("{}", 59 * MiB)}}`)],
    ["MCP", () => mcp(list("{}", 7 * MiB))],
    ["an MCP call", () => mcp(`{"jsonrpc":"2.0","id":1,"method":${list("{}", 7 * MiB)}}`)],
    [
      "a class",
      () => post("/v1/classes", `{"spec":{"checkpoint":{"required":${list("0", 250 * KiB)}}}}`),
    ],
    [
      "a rehearsal",
      () => post("/v1/triage/rehearsals", `{"config":{"reasons":${list("0", 1000 * KiB)}}}`),
    ],
  ]) {
    it(`refuses ${what} made of tiny items`, async () => {
      const { status, body } = await send();
      assert.ok(
        [400, 413, 422].includes(status),
        `${status} ${JSON.stringify(body).slice(0, 300)}`,
      );
    });
  }

  it("takes a webhook of 4,000,000 values", async () => {
    assert.equal((await deliver(url, "ping", `{"zen":${list("{}", 5_999_000)}}`)).status, 200);
  });

  // Alertmanager would not come again after a 429.
  for (const [path, later, count, headers] of [
    ["/webhooks/github", 429, 12, { "x-hub-signature-256": `sha256=${"0".repeat(64)}` }],
    ["/webhooks/alertmanager", 503, 10, { authorization: `Bearer ${adminKey}` }],
  ]) {
    it(`answers ${later} at ${path} while large bodies fill its budget`, async () => {
      const body = Buffer.alloc(15 * MiB, " ");
      const unfinished = times(count, () => httpRequest(url + path, { method: "POST", headers }));
      const answers = unfinished.map((one) =>
        once(
          one.on("error", () => {}),
          "response",
        ),
      );
      for (const one of unfinished) one.write(body);
      const [{ statusCode }] = await Promise.any(answers);
      for (const one of unfinished) one.destroy();
      assert.equal(statusCode, later);
    });
  }

  it("has projected all that it took", async () => {
    const { body } = await sql("select reason from parked_events", {
      wait: true,
      timeout_seconds: 120,
    });
    assert.deepEqual(body.rows, []);
  });
});
