import assert from "node:assert/strict";
import { mkdir, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  documentOf,
  explaining,
  filesOf,
  finding,
  fixIn,
  idOf,
  manual,
  pathOf,
  roster,
} from "../../support/audit/documents.ts";
import { runCommand } from "../../support/cli.ts";
import { eventually, times } from "../../support/eventually.ts";
import { startGithub } from "../../support/github/index.ts";
import { cleanup, scratchFolder } from "../../support/servers.ts";
import { adminKey, request, startStack } from "../../support/stack.ts";

const streams = ["life", "commands", "busy", "files", "tasks", "tools", "large"];

describe("the audit service, with the broker and GitHub", () => {
  const defer = cleanup(after);
  let github;
  let repo;
  let stack;
  let folder;

  before(async () => {
    folder = await scratchFolder(defer);
    const settings = Object.fromEntries(streams.map((id) => [id, { checks: roster }]));
    await writeFile(join(folder, "audits.json"), JSON.stringify({ streams: settings }));
    github = await startGithub(defer, {
      "acme/infra": { "apps/kustomization.yaml": "resources: []\n" },
    });
    repo = github.repository();
    stack = await startStack(defer, {
      services: ["audit", "broker", "github", "projector", "forensics"],
      env: { ...github.env, FLEETLOG_AUDITS: join(folder, "audits.json") },
    });
    github.sendWebhooksTo(stack.url);
  });

  const post = (audit, verb, body?, token = adminKey) =>
    request(stack.url, token, "POST", `/v1/audits/${audit}/${verb}`, body);
  const submission = (audit, findings, rest = {}) => ({
    findings: documentOf(findings, { audit, ...rest }),
    files: filesOf(findings),
  });
  const threadsOf = (audit) =>
    repo.threads.filter(({ labels }) => labels.includes(`audit:${audit}`));
  const fleetlog = (...words) =>
    runCommand("fleetlog", ["audit", ...words], {
      env: { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: adminKey },
    });

  async function run(audit, findings, rest = {}) {
    assert.equal((await post(audit, "start")).status, 200);
    const { body } = await post(audit, "finish", submission(audit, findings, rest));
    assert.ok(body.publication, JSON.stringify(body));
    await eventually(async () => {
      const { audits } = await stack.admin.call({ path: "/v1/audits" });
      assert.ok(audits.find((one) => one.audit === audit).last_run.published);
    });
    return body;
  }

  it("takes a finding from its ledger and fix, through the merge, to its time to fix", async () => {
    const api = finding("api", { title: "Fixes #1 for @alice" });
    github.loseReply(/POST .*\/issues$/);
    await run("life", [api]);
    const [ledger, pull, extra] = await eventually(() => {
      assert.match(threadsOf("life")[0].body, /fix proposed/);
      return threadsOf("life");
    });
    assert.deepEqual(
      [repo.changedFiles("main", pull.branch), extra],
      [[{ status: "added", filename: pathOf("api") }], undefined],
    );
    assert.equal(repo.labels.get("agent:audit").color, "5319e7");
    const written = github.writes.length;
    assert.deepEqual((await run("life", [api])).actions, []);
    assert.equal(github.writes.length, written);
    repo.squash("alice", pull.number);
    assert.equal(ledger.state, "open");
    await run("life", [], explaining(api));
    assert.deepEqual([ledger.state, ledger.state_reason], ["closed", "completed"]);
    await run("life", [manual("api")]);
    await run("life", [manual("api")]);
    const rows = await stack.rows(`
      SELECT status, cluster, namespace, workload, time_to_fix = ended_at - first_seen AS timed,
             (SELECT count(*)::int FROM audit_runs AS r WHERE r.audit = f.audit
              AND finished_at BETWEEN first_seen AND last_seen) AS runs
      FROM findings AS f WHERE audit = 'life' ORDER BY first_seen`);
    const where = { cluster: "prod", namespace: "shop", workload: "api", runs: 2 };
    assert.deepEqual(rows, [
      { status: "resolved", ...where, timed: true },
      { status: "open", ...where, timed: null },
    ]);
  });

  it("acts once on a command that comes twice by webhook and by poll, and keeps a fixup", async () => {
    const web = finding("web", { severity: "minor" });
    await run("commands", [web, manual("db")]);
    const [ledger] = threadsOf("commands");
    const answers = () => ledger.comments.filter(({ body }) => body.includes("audit-acked"));
    const poller = await stack.replica(["broker", "github", "audit"], {
      FLEETLOG_GITHUB_POLL_SECONDS: "0.2",
    });
    const { node_id } = repo.comment("alice", ledger.number, `/remediate ${idOf("web")}`);
    await github.redeliver(github.deliveries.at(-1));
    await eventually(async () => {
      const polled = "SELECT FROM events WHERE type LIKE '%polled%' AND data ->> 'id' = $1";
      assert.equal((await stack.rows(polled, [node_id])).length, 1);
      assert.match(ledger.body, /fix proposed/);
    });
    await poller.stop();
    const [, first] = threadsOf("commands");
    assert.deepEqual(
      answers().map(({ body }) => body.includes(`opened ${first.url}`)),
      [true],
    );
    const fixup = repo.push(first.branch, { [pathOf("web")]: "by hand\n" });
    await run("commands", [manual("db")], explaining(web));
    assert.equal(first.state, "closed");
    await run("commands", [web, manual("db")]);
    const { code, stdout } = await fleetlog("remediate", "--audit", "commands", idOf("web"));
    const [, , second] = threadsOf("commands");
    assert.deepEqual([code, stdout], [0, `\`${idOf("web")}\`: opened ${second.url}\n`]);
    assert.deepEqual([repo.tip(second.branch), answers().length], [fixup, 1]);
  });

  it("leaves the run in flight while GitHub is away, and then checks Kustomize", async () => {
    const body = submission("busy", [finding("api", fixIn("apps/pdb.yaml"))]);
    // A commit that the broker has yet to fetch.
    repo.push("main", { "README.md": "Hello\n" });
    await post("busy", "start");
    const recover = github.fail(/upload-pack|info\/refs/, 503, 1000);
    const refused = await post("busy", "finish", body);
    recover();
    assert.deepEqual(
      [refused.status, refused.body.error, threadsOf("busy")],
      [503, "BROKER_UNAVAILABLE", []],
    );
    assert.equal((await post("busy", "finish", body)).body.publication, "done");
    assert.match(
      threadsOf("busy")[0].body,
      /apps\/kustomization.yaml does not list apps\/pdb.yaml/,
    );
  });

  it("reads findings and fixes from files, as people save them, and exits 2 for bad ones", async () => {
    const file = join(folder, "findings.json");
    const fix = join(folder, "work", pathOf("cli"));
    const save = (findings) =>
      writeFile(
        file,
        `\ufeff// Saved by hand.\r\n${JSON.stringify(documentOf(findings, { audit: "files" }), null, 1).replaceAll("\n", "\r\n")}`,
      );
    const finish = (...more) =>
      fleetlog(
        "finish",
        "--audit",
        "files",
        "--findings-file",
        file,
        "--workspace",
        join(folder, "work"),
        ...more,
      );
    await mkdir(dirname(fix), { recursive: true });
    await writeFile(fix, "kind: PodDisruptionBudget\n");
    await save([finding("cli")]);
    const dry = await finish("--dry-run");
    assert.match(dry.stdout, /^\*\*files\*\*: 1 critical[\s\S]*audit-id-scheme: 6 -->\n$/);
    assert.match(dry.stderr, /^would open the ledger: .*\nwould open a pull request from .*\n$/);
    await save([finding("cli", { severity: "high", title: "" })]);
    const bad = await finish();
    assert.match(
      `${bad.code} ${bad.stderr}`,
      /^2 .*\n {2}findings\[0\].severity: .*\n {2}findings\[0\].title: /,
    );
    await symlink(file, join(folder, "work", "link.yaml"));
    await save([finding("cli", fixIn("link.yaml"))]);
    assert.match((await finish()).stderr, /link.yaml is a link that leaves/);
    assert.deepEqual(threadsOf("files"), []);
  });

  it("lets a task that nobody asked for finish the audit that it was given, and no more", async () => {
    const tokenOf = (task, grants = ["audits"]) =>
      stack.host.identity.ownToken("executor", grants, { context: "c", ...task });
    const given = tokenOf({ id: "task-1" });
    const headers = { "x-correlation-id": "task-1" };
    const started = await stack.call("admin", "POST", "/v1/audits/tasks/start", {}, headers);
    const body = submission("tasks", []);
    const pullRequest = { repository: "acme/infra", branch: "platform-agent/a", number: 1 };
    const refused = [
      await post("tools", "start", {}, given),
      await post("tasks", "remediate", { findings: ["all"] }, given),
      await post("tasks", "retire", { cluster: "prod" }, given),
      await post("tasks", "finish", body, tokenOf({ id: "task-2" })),
      await post("tasks", "finish", body, tokenOf({ id: "task-3", asker: "alice", pullRequest })),
      await post("tasks", "finish", body, tokenOf({ id: "task-1" }, [])),
    ];
    assert.deepEqual(
      refused.map(({ status }) => status),
      [403, 403, 403, 403, 403, 403],
    );
    assert.deepEqual((await post("tasks", "start", {}, given)).body, started.body);
    assert.equal((await post("tasks", "finish", body, given)).body.status, "CLEAN");
    assert.equal((await post("tasks-typo", "start")).status, 404);
  });

  it("serves the same over MCP", async () => {
    const client = new Client({ name: "test", version: "1" });
    defer(() => client.close());
    const requestInit = { headers: { authorization: `Bearer ${adminKey}` } };
    await client.connect(
      new StreamableHTTPClientTransport(new URL(`${stack.url}/mcp`), { requestInit }),
    );
    const call = async (verb, input = {}) => {
      const { content } = await client.callTool({
        name: `audit_${verb}`,
        arguments: { audit: "tools", ...input },
      });
      return JSON.parse(content[0].text);
    };
    assert.ok((await client.listTools()).tools.some(({ name }) => name === "audit_finish"));
    assert.equal((await call("start")).commit, repo.tip("main"));
    assert.match((await call("finish", { findings: {} })).next, /Correct every error/);
    const done = await call("finish", submission("tools", [finding("mcp", { severity: "minor" })]));
    assert.equal(done.url, threadsOf("tools")[0].url);
    assert.deepEqual((await call("remediate", { findings: ["all"], dry_run: true })).answers, [
      `\`${idOf("mcp")}\`: would be opened`,
    ]);
  });

  it("keeps a report of several commits over a restart", async () => {
    const many = times(1500, (n) => manual(`w${n}`));
    await run("large", many);
    await stack.restart();
    assert.deepEqual((await run("large", many)).actions, []);
    const count = "SELECT count(*)::int FROM findings WHERE audit = 'large' AND status = 'open'";
    assert.deepEqual(await stack.rows(count), [{ count: 1500 }]);
  });
});
