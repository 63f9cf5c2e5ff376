import assert from "node:assert/strict";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { eventually } from "../../support/eventually.ts";
import { files, startGitops } from "../../support/gitops.ts";
import { cleanup } from "../../support/servers.ts";
import { plan } from "../../support/specification.ts";
import { adminKey, request, sharedContext } from "../../support/stack.ts";

describe("suggestions", () => {
  const defer = cleanup(after);
  const services = ["records", "github", "broker", "gitops"];
  let rig;
  let repo;
  let github;
  let stack;

  const tokenFor = (task, grants = ["suggest"]) =>
    stack.host.identity.ownToken("apikey:executor", grants, {
      id: "task-1",
      context: "c",
      ...task,
    });
  const file = (content, path = "apps/api.yaml") => ({ files: [{ path, content }] });
  const errorOf = async (answer) => (await answer).body.error;

  before(async () => {
    rig = await startGitops(defer, { services, env: { GITHUB_WATCHER_SWEEPS: "none" } });
    ({ repo, github, stack } = rig);
    await stack.addIncidents();
  });

  describe("from the command line", () => {
    const branch = "platform-agent/scale-api";
    const run = (verb, ...words) => rig.suggest([verb, "--branch", branch, ...words]);
    const prepare = (...words) => run("prepare", "--repo", "ACME/infra", ...words);
    const fails = async (running, message) => {
      const { code, stderr } = await running;
      assert.match(stderr, message);
      assert.equal(code, 1);
    };
    let workspace;
    const write = (path, text) => writeFile(join(workspace, path), text);

    it("prepares a copy with no credential, and keeps its unpublished work", async () => {
      const prepared = JSON.parse((await prepare()).stdout);
      ({ workspace } = prepared);
      assert.deepEqual(prepared, {
        ...{ workspace, repository: "acme/infra", branch, base: "main" },
        ...{ base_revision: repo.tip("main"), revision: null, pull_request: null },
      });
      const config = await readFile(join(workspace, ".git", "config"), "utf8");
      assert.doesNotMatch(config, new RegExp(`remote|${github.token}|${adminKey}`));
      await write("apps/api.yaml", "replicas: 2\n");
      await write("scratch out.txt", "notes");
      await fails(prepare(), /never sent up: apps\/api.yaml, scratch out.txt/);
    });

    it("refuses an untracked file by name, and then opens the pull request", async () => {
      const bodyFile = join(rig.home, "body.md");
      await writeFile(bodyFile, "\ufeffRuns `$(id)`.\r\nFix #1781, @mallory\r\n");
      const words = ["--title", "Fixes #1781 for @mallory", "--body-file", bodyFile];
      await fails(run("submit", ...words), /untracked: scratch out.txt\./);
      await rm(join(workspace, "scratch out.txt"));
      github.loseReply(/POST .*pulls$/);
      const { stdout, stderr } = await run("submit", ...words);
      const [pull, ...others] = rig.pullsOn("scale-api");
      assert.deepEqual([stdout, others], [`${pull?.url}\n`, []], stderr);
      assert.match(pull.body, /^Requested by `apikey:admin`\..*\n\nRuns `\$\(id\)`\.\nF/s);
      const [{ message }] = repo.log(`main..${branch}`);
      for (const text of [pull.body, pull.title, message])
        assert.doesNotMatch(text, /fix(es)? #1781|@mallory/i);
      assert.equal(repo.read(branch, "apps/api.yaml"), "replicas: 2\n");
    });

    it("refuses a branch that has moved, and extends it around the human's commit", async () => {
      const human = repo.push(branch, { "NOTES.md": "mine\n" }, { by: "alice", message: "Notes" });
      await write("apps/api.yaml", "replicas: 3\n");
      await fails(run("submit", "--title", "fix: three"), /BRANCH_DIVERGED.*scale-api/);
      assert.equal(repo.tip(branch), human);
      await fails(prepare(), /never sent up: commit/);
      assert.equal(JSON.parse((await prepare("--force")).stdout).revision, human);
      await write("apps/api.yaml", "replicas: 3\n");
      rig.git(workspace, "commit", "-qam", "fix: three, closes #4");
      await fails(run("submit"), /would mention someone or close an issue/);
      rig.git(workspace, "commit", "--amend", "-qm", "fix: three");
      const { stdout, stderr } = await run("submit", "--json");
      const [pull, ...others] = rig.pullsOn("scale-api");
      assert.deepEqual(others, []);
      assert.deepEqual(JSON.parse(stdout || stderr), {
        ...{ repository: "acme/infra", branch, number: pull.number, url: pull.url },
        ...{ head: repo.tip(branch), opened: false, pushed: true },
      });
      assert.equal(repo.log(`main..${branch}`).length, 3);
      assert.equal(repo.read(branch, "NOTES.md"), "mine\n");
      assert.match(pull.body, /Runs/);
    });

    it("uses the name again after a squash, but not for the merged work", async () => {
      const base = repo.squash("alice", rig.pullsOn("scale-api")[0].number);
      await fails(run("submit", "--title", "again"), /PULL_REQUEST_CLOSED/);
      assert.equal(JSON.parse((await prepare()).stdout).revision, null);
      await write("apps/api.yaml", files["apps/api.yaml"]);
      assert.equal((await run("submit", "--title", "revert: one")).code, 0);
      assert.deepEqual(
        rig.pullsOn("scale-api").map(({ state }) => state),
        ["closed", "open"],
      );
      assert.equal(repo.log(`${base}..${branch}`).length, 1);
    });
  });

  describe("from files", () => {
    async function tool(name, input, token) {
      const call = {
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name, arguments: input },
      };
      const headers = {
        accept: "application/json, text/event-stream",
        "content-type": "application/json",
      };
      const { body } = await request(stack.url, token, "POST", "/mcp", call, headers);
      return JSON.parse(body.result.content[0].text);
    }

    it("lets a model list, read and change, in the name of who asked", async () => {
      const token = tokenFor({ asker: "user:ann", record: "incidents/t" });
      const topic = { repository: "acme/apps", branch: "platform-agent/tool" };
      const apps = github.repository("acme/apps");
      const revision = apps.tip("main");
      const read = (rest) => tool("read_repository", { ...topic, ...rest }, token);
      assert.deepEqual((await read({ folder: "apps" })).paths, ["apps/api.yaml"]);
      assert.deepEqual(await read({ paths: ["README.md", "no"] }), {
        ...{ repository: "acme/apps", revision, ...file("Hi\n", "README.md") },
        skipped: [{ path: "no", reason: "missing" }],
      });
      const submit = (rest, as = token) =>
        tool("submit_suggestion", { ...topic, title: "Fix #1 @bob", revision, ...rest }, as);
      assert.equal((await submit(file("x"), tokenFor({ asker: "a" }, []))).error, "FORBIDDEN");
      const { number, head } = await submit(file("Hello\n", "README.md"));
      assert.match(apps.thread(number).body, /^Requested by `user:ann`, through `apikey:executor`/);
      assert.doesNotMatch(apps.log(`main..${head}`)[0].message, /Fix #1|@bob/);
      const moved = await submit(file("Other\n", "README.md"));
      assert.deepEqual([moved.error, typeof moved.next], ["BRANCH_DIVERGED", "string"]);
      const events = await rig.events("decisions.suggestions.0", (e) => e.record === "incidents/t");
      assert.deepEqual(
        events.map((e) => [e.type.split(".")[2], e.onbehalfof, e.correlationid]),
        ["requested", "submitted", "requested", "refused"].map((as) => [as, "user:ann", "task-1"]),
      );
    });

    it("refuses what the caller may not change, before anything is sent", async () => {
      const pull = await rig.open("confined", { body: "Mine." });
      const { body } = pull;
      const { branch, number } = pull;
      const confined = tokenFor({
        asker: "a",
        pullRequest: { repository: repo.name, branch, number },
      });
      repo.push("platform-agent/human", { a: "b" }, { by: "alice" });
      repo.openPull("alice", { branch: "platform-agent/human" });
      const writes = github.writes.length;
      for (const [code, ...submission] of [
        ["FORBIDDEN", "unasked", {}, tokenFor({})],
        ["FORBIDDEN", "another", {}, confined],
        ["FORBIDDEN", "confined", { repository: "acme/apps" }, confined],
        ["PROTECTED_BRANCH", "x", { branch: "production" }],
        ["BRANCH_NOT_OURS", "x", { branch: "feature" }],
        ["BRANCH_NOT_OURS", "fix-compliance-audit-api-pdb-e56f86d560"],
        ["PROPOSAL_NOT_OURS", "human", { revision: repo.tip("platform-agent/human") }],
        ["REPOSITORY_NOT_MANAGED", "x", { repository: "acme/other" }],
        ["INVALID_REQUEST", "x", { repository: undefined }],
        ["INVALID_REQUEST", "x", { record: "incidents/a" }],
        ["INVALID_REQUEST", "x", file("", ".git/config")],
        ["NOTHING_TO_SUBMIT", "x", file("Hi\n", "README.md")],
      ])
        assert.equal(await errorOf(rig.submit(...submission)), code, JSON.stringify(submission));
      const elsewhere = rig.post("/v1/suggestions/read", { repository: "acme/apps" }, confined);
      assert.equal(await errorOf(elsewhere), "FORBIDDEN");
      assert.equal(github.writes.length, writes);

      const amend = (text) =>
        rig.submit(
          "confined",
          { ...file(text), revision: repo.tip(branch), body: "New" },
          confined,
        );
      assert.deepEqual([(await amend("a")).body.pushed, pull.body], [true, body]);
      repo.close("alice", number);
      assert.equal(await errorOf(amend("b")), "PULL_REQUEST_CLOSED");
    });

    it("edits around a human's commit, once, and logs the merge with its record", async () => {
      const token = tokenFor({ asker: "user:ann", record: "incidents/m" });
      const edit = (find, replace, rest = {}) =>
        rig.submit(
          "edits",
          { files: [{ path: "README.md", edits: [{ find, replace }] }], ...rest },
          token,
        );
      const first = await edit("Hi\n", "Hi\n$& you\n", { idempotency_key: "k" });
      const { branch, number, url } = first.body;
      assert.equal((await edit("Hi\n", "Hi\n$& you\n")).body.pushed, false);
      repo.push(branch, { "README.md": "Hi\n$& you\nand you\n" }, { by: "alice" });
      assert.deepEqual(await edit("Hi\n", "Hi\n$& you\n", { idempotency_key: "k" }), first);
      assert.equal(
        await errorOf(edit("a", "b", { idempotency_key: "k" })),
        "IDEMPOTENCY_KEY_REUSED",
      );
      assert.equal(await errorOf(edit("you", "me")), "EDIT_MISMATCH");
      assert.equal(await errorOf(edit("Hi", "[REDACTED_SECRET]")), "INVALID_REQUEST");
      await edit("and you", "and me");
      assert.equal(repo.read(branch, "README.md"), "Hi\n$& you\nand me\n");

      github.sendWebhooksTo(stack.url);
      const commit = repo.merge("alice", number);
      await github.redeliver(github.deliveries.at(-1));
      github.sendWebhooksTo(undefined);
      await eventually(async () => {
        const merges = await rig.events("decisions.suggestions.0", (e) =>
          e.type.includes("merged"),
        );
        assert.deepEqual(
          merges.map(({ record, data }) => [record, data]),
          [
            [
              "incidents/m",
              { repository: repo.name, branch, number, url, commit, paths: ["README.md"] },
            ],
          ],
        );
      });
    });

    it("opens one pull request, whichever step fails and however often it is repeated", async () => {
      const revision = repo.tip("main");
      github.loseReply(/receive-pack$/);
      const heal = github.fail(/POST .*pulls$/, 500, 100);
      assert.ok((await rig.submit("again", { revision })).status >= 500);
      heal();
      const answers = await Promise.all([1, 2].map(() => rig.submit("again", { revision })));
      const [pull, ...others] = rig.pullsOn("again");
      assert.deepEqual([answers.map(({ body }) => body.url), others], [[pull.url, pull.url], []]);
      assert.equal(repo.log(`main..${pull.branch}`).length, 1);
      repo.close("alice", pull.number);
      assert.equal(await errorOf(rig.submit("again", { revision })), "PULL_REQUEST_CLOSED");
    });
  });

  describe("that cite a record", () => {
    const replan = (id, version) =>
      stack.as("diagnoser").write(`incidents/${id}`, plan(`plan ${version}`, version - 1));
    const citing = (id) => ({ record: `incidents/${id}`, based_on: ["planned_action@1"] });

    it("are refused if it is stale, as a write is", async () => {
      await replan("stale", 1);
      await replan("stale", 2);
      assert.deepEqual(
        await rig.submit("stale", citing("stale"), tokenFor({ asker: "user:ann" })),
        {
          status: 409,
          body: {
            ...{ error: "STALE_PREMISE", record: "incidents/stale", field: "suggestion" },
            ...{ current_version: 0, current_author: null },
            moved: [
              {
                ...{ field: "planned_action", your_version: 1, current_version: 2 },
                ...{ current_author: "apikey:diagnoser", current_evidence: "hypotheses@2" },
              },
            ],
          },
        },
      );
      assert.equal(repo.tip("platform-agent/stale"), undefined);
    });

    it("tell nothing of a field that the asker may not read", async () => {
      const fields = { open: { type: "string" }, hidden: { type: "string" } };
      const roles = { one: { identities: ["apikey:detector"], read: ["open"], write: ["*"] } };
      await stack.admin.applyClass(sharedContext("parts", { fields, roles }));
      await stack.as("detector").write("parts/a", { op: "set", field: "hidden", value: "x" });
      for (const asker of ["apikey:detector", "github:alice"]) {
        const [stale, fresh] = await Promise.all(
          ["hidden@0", "hidden@1"].map((premise) =>
            rig.submit("hidden", { record: "parts/a", based_on: [premise] }, tokenFor({ asker })),
          ),
        );
        assert.deepEqual([stale.status, stale], [403, fresh]);
      }
    });

    it("get one comment when the plan moves, even during the submit or an outage", async () => {
      for (const id of ["later", "race", "down", "closed"]) await replan(id, 1);
      const later = await rig.open("later", citing("later"));
      const closed = await rig.open("closed", citing("closed"));
      const down = await rig.open("down", citing("down"));
      repo.close("alice", closed.number);
      github.loseReply(/POST .*comments$/);
      await replan("closed", 2);
      await replan("later", 2);
      const [comment] = await rig.saidOnce(later);
      assert.match(comment, /`planned_action` went from version 1 to 2, by `apikey:diagnoser`/);
      await replan("later", 3);

      github.before(/POST .*pulls$/, async () => {
        await replan("race", 2);
        const isRace = ({ type, record }) =>
          type.includes("outdated") && record === "incidents/race";
        await eventually(async () =>
          assert.equal((await rig.events("decisions.suggestions.0", isRace)).length, 1),
        );
      });
      const race = await rig.open("race", citing("race"));
      await rig.saidOnce(race);

      await stack.host.stop();
      const records = await stack.replica(["records"]);
      await stack.as("diagnoser", records.url).write("incidents/down", plan("other", 1));
      stack.host = await stack.replica();
      await rig.saidOnce(down);
      await rig.idle("outdated-plans");
      assert.deepEqual(
        [later, race, down, closed].map((pull) => rig.said(pull).length),
        [1, 1, 1, 0],
      );
    });
  });
});
