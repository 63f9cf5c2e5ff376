import assert from "node:assert/strict";
import { lastSequence, readCommits } from "../../../streams/index.ts";
import { eventually, times } from "../../support/eventually.ts";
import { startBroker } from "../../support/github/broker.ts";
import { cleanup } from "../../support/servers.ts";

const branch = "platform-agent/change";
const bot = "fleetlog[bot]";
const proposal = { branch, title: "Change a", body: "Why." };

describe("the verbs for pull requests and issues", () => {
  const defer = cleanup(after);
  let github;
  let stack;
  let fresh;
  before(async () => {
    ({ github, stack, fresh } = await startBroker(defer));
  });
  const withBranch = () => {
    const made = fresh();
    made.repo.push(branch, { "a.yaml": "a\n" });
    return made;
  };
  const metric = async (series) => {
    const text = await (await fetch(`${stack.host.metricsUrl}`)).text();
    return Number(
      text
        .split("\n")
        .find((line) => line.startsWith(`${series} `))
        ?.split(" ")[1] ?? 0,
    );
  };

  it("opens one pull request, though the reply is lost and it is asked again", async () => {
    const { repo, vcs } = withBranch();
    github.loseReply(/POST .*pulls$/);
    const request = { ...proposal, labels: ["agent:audit"], marker: "asked:1" };
    const answers = await Promise.all(times(3, () => vcs("proposal-create", request)));
    assert.deepEqual(answers.map(({ created }) => created).sort(), [false, false, true]);
    assert.deepEqual(answers[0].proposal.labels, ["agent:audit"]);
    repo.close("alice", 1);
    assert.equal((await vcs("proposal-create", request)).proposal.state, "closed");
    assert.equal(repo.pulls.length, 1);
    assert.equal((await vcs("proposal-view", { number: 1 })).closed_by.login, "alice");
  });

  it("adopts the pull request that another replica opened first, but nobody else's", async () => {
    const { repo, vcs, refusal, ask } = withBranch();
    repo.openPull("mallory", { branch, fork: true });
    github.before(/POST .*pulls$/, () => repo.openPull(bot, { branch }));
    const adopted = await vcs("proposal-create", proposal);
    assert.deepEqual([adopted.created, adopted.proposal.number], [false, 2]);
    await vcs("proposal-close", { number: 2 });
    repo.openPull("alice", { branch });
    assert.equal(await refusal("proposal-create", proposal), "409 PROPOSAL_NOT_OURS");
    assert.equal(await refusal("proposal-close", { number: 3 }), "409 PROPOSAL_NOT_OURS");
    assert.equal(
      await refusal("proposal-update", { number: 3, body: "" }),
      "409 PROPOSAL_NOT_OURS",
    );
    assert.equal(await refusal("issue-close", { number: 3 }), "404 FORGE_NOT_FOUND");
    repo.git("branch", "platform-agent/empty", "main");
    repo.refsMoved();
    const { status, body } = await ask("proposal-create", {
      ...proposal,
      branch: "platform-agent/empty",
    });
    assert.deepEqual([status, /No commits between/.test(body.message)], [422, true]);
  });

  it("shows a pull request's commits, files and who merged it, and counts the merge once", async () => {
    const { repo, vcs } = withBranch();
    await vcs("proposal-create", proposal);
    repo.push(
      branch,
      { "README.md": null, "README.txt": "Hi\n" },
      { by: "bob", message: "Rename" },
    );
    const revision = repo.squash("alice", 1);
    const before = await metric("kubeagents_vcs_proposals_merged_total");
    const view = await vcs("proposal-view", { number: 1 });
    assert.deepEqual(
      [view.proposal.state, view.proposal.merge_revision, view.closed_by],
      ["merged", revision, { login: "alice", bot: false }],
    );
    const { commits } = await vcs("proposal-commits", { number: 1 });
    assert.deepEqual(
      commits.map(({ author }) => author.login),
      ["alice", "bob"],
    );
    assert.deepEqual((await vcs("proposal-files", { number: 1 })).files, [
      { path: "README.txt", status: "renamed", previous_path: "README.md" },
      { path: "a.yaml", status: "added" },
    ]);
    const listed = async (filter) =>
      (await vcs("proposal-list", { state: "all", ...filter })).proposals;
    assert.deepEqual(await listed({ branch_prefix: "platform-agent/" }), [view.proposal]);
    assert.deepEqual(await listed({ labels: ["absent"] }), []);
    assert.equal(await metric("kubeagents_vcs_proposals_merged_total"), before + 1);
  });

  it("comments once for a marker, which counts only in our own comments", async () => {
    const { repo, vcs, refusal } = fresh();
    const { number, comments } = repo.openIssue("alice");
    for (const _ of times(100, () => {})) repo.comment("mallory", number, "<!-- answered:1 -->");
    const request = { number, body: "Done.", marker: "answered:1" };
    github.loseReply(/POST .*comments$/);
    assert.equal((await vcs("issue-comment", request)).created, true);
    assert.equal((await vcs("issue-comment", request)).created, false);
    await vcs("issue-comment", { ...request, marker: "refused:1", unless: ["answered:1"] });
    github.loseReply(/POST .*comments$/);
    assert.equal(
      await refusal("issue-comment", { number, body: "Bare." }),
      "503 FORGE_UNAVAILABLE",
    );
    const ours = comments.filter(({ author }) => author === bot).map(({ body }) => body);
    assert.deepEqual(ours, ["Done.\n\n<!-- answered:1 -->", "Bare."]);
  });

  it("merges the three kinds of comment by time, and reacts to those that allow it", async () => {
    const { repo, vcs } = withBranch();
    const { number } = repo.openPull(bot, { branch });
    const written = [
      repo.review("alice", number, "A summary"),
      repo.inlineComment("bob", number, "A line", "a.yaml"),
      repo.comment(bot, number, "An answer"),
    ];
    repo.review("alice", number, "", "APPROVED");
    repo.review("alice", number, "A draft", "PENDING");
    const { comments, complete } = await vcs("proposal-comments", { number });
    assert.deepEqual(
      [complete, ...comments.map(({ kind, own, path }) => [kind, own, path])],
      [
        true,
        ["review", false, undefined],
        ["inline", false, "a.yaml"],
        ["conversation", true, undefined],
      ],
    );
    for (const { kind, id } of [...comments, ...comments]) {
      await vcs("proposal-acknowledge", { number, comment: { kind, id } });
    }
    assert.deepEqual(
      written.map(({ reactions }) => reactions),
      [[], ["eyes"], ["eyes"]],
    );
    for (const _ of times(1000, () => {})) repo.comment("bob", number, "More");
    assert.equal((await vcs("proposal-comments", { number })).complete, false);
  });

  it("keeps an issue, and writes only what differs", async () => {
    const { repo, vcs, refusal } = withBranch();
    repo.openIssue("mallory", { body: "<!-- ledger:1 -->", labels: ["agent:audit"] });
    repo.openPull(bot, { branch, labels: ["agent:audit"] });
    const request = {
      title: "Ledger",
      body: "One",
      labels: ["agent:audit", "a/b"],
      marker: "ledger:1",
    };
    github.loseReply(/POST .*issues$/);
    const { number } = (await vcs("issue-create", request)).issue;
    assert.equal((await vcs("issue-create", request)).created, false);
    for (const _ of times(30, () => {})) repo.openIssue("bob");
    assert.equal((await vcs("issue-create", request)).created, false);
    const { issues } = await vcs("issue-list", { labels: ["agent:audit"] });
    assert.deepEqual(
      issues.map((issue) => [issue.number, issue.own]),
      [
        [3, true],
        [1, false],
      ],
    );
    const steps = [
      ["label-ensure", { name: "severity:major", color: "D93F0B" }],
      ["label-ensure", { name: "Severity:Major", color: "D93F0B", description: "Soon" }],
      [
        "issue-update",
        { number, body: "Two\n", add_labels: ["severity:major"], remove_labels: ["A/B"] },
      ],
      ["issue-close", { number }],
    ];
    for (const step of steps) {
      assert.equal((await vcs(...step)).changed, true);
      const writes = github.writes.length;
      assert.equal((await vcs(...step)).changed, false);
      assert.equal(github.writes.length, writes);
    }
    const { issue, closed_by } = await vcs("issue-view", { number });
    assert.deepEqual(
      [issue.labels, issue.state_reason, closed_by.login],
      [["agent:audit", "severity:major"], "completed", bot],
    );
    const { events } = await vcs("issue-events", { number: 1 });
    assert.deepEqual(
      events.map(({ actor, label }) => [actor.login, label]),
      [["mallory", "agent:audit"]],
    );
    assert.equal(await refusal("issue-update", { number: 1, body: "" }), "403 FORBIDDEN");
    assert.equal(
      await refusal("issue-update", { number, body: "x".repeat(65_537) }),
      "422 FORGE_REJECTED",
    );
  });

  it("logs an edit that was made in part or perhaps, and not one that was refused", async () => {
    const { repo, refusal } = fresh();
    const { number } = repo.openIssue(bot, { labels: ["old"] });
    for (const [step, status] of [
      [/PATCH/, 403],
      [/POST .*labels$/, 403],
      [/DELETE/, 403],
      [/DELETE/, 502],
    ]) {
      github.fail(step, status);
      const edit = { number, body: `${step}`, add_labels: ["new"], remove_labels: ["old"] };
      assert.match(await refusal("issue-update", edit), /FORGE_/);
    }
    const { log } = stack.host.runtime;
    const filter = "audit.broker";
    const until = await lastSequence(log, "AUDIT", filter);
    const batches = await Array.fromAsync(readCommits(log, "AUDIT", { filter, until }));
    const events = batches.flatMap(({ items }) => items.flatMap((commit) => commit.decode()));
    assert.deepEqual(
      events.filter(({ data }) => data.repository === repo.name).map(({ data }) => data.uncertain),
      [undefined, undefined, true],
    );
  });

  it("says who may write, and when it cannot tell", async () => {
    const { repo, vcs } = fresh();
    const roles = { admin: "yes", maintain: "yes", write: "yes", triage: "no", read: "no" };
    const may = async (login) => (await vcs("permission", { login })).write;
    for (const [role, expected] of Object.entries(roles)) {
      repo.permit("bob", role);
      assert.equal(await may("bob"), expected);
    }
    repo.permit("gone", null);
    assert.deepEqual([await may("gone"), await may("alice[bot]")], ["no", "no"]);
    for (const status of [502, 403, 404]) {
      const end = github.fail(/GET/, status, 9);
      assert.equal(await may("alice"), "unknown");
      end();
    }
  });

  it("retries a read, waits out a short limit, and passes a long one on", async () => {
    const { repo, vcs, ask, refusal } = fresh();
    const { number, comments } = repo.openIssue("alice");
    github.loseReply(/issues$/);
    github.fail(/issues$/, 502);
    assert.equal((await vcs("issue-list")).issues.length, 1);
    github.limit("secondary");
    await vcs("issue-comment", { number, body: "Once" });
    assert.equal(comments.length, 1);
    github.limit("secondary", { seconds: 54 });
    assert.equal((await ask("issue-list")).body.retry_after_seconds, 54);
    const lift = github.limit("primary", { seconds: 3000 });
    assert.equal(await refusal("issue-list"), "429 FORGE_RATE_LIMITED");
    lift();
    for (const [status, expected] of [
      [301, "404 FORGE_NOT_FOUND"],
      [401, "401 FORGE_UNAUTHENTICATED"],
      [403, "403 FORGE_FORBIDDEN"],
      [409, "409 FORGE_CONFLICT"],
      [418, "502 FORGE_CALL_FAILED"],
      [200, "502 FORGE_CALL_FAILED"],
      [500, "503 FORGE_UNAVAILABLE"],
    ]) {
      const end = github.fail(/issues$/, status, 9);
      assert.equal(await refusal("issue-list"), expected);
      end();
    }
  });

  it("confines a task to its pull request's branch and thread", async () => {
    const { repo, vcs, refusal } = withBranch();
    const other = fresh();
    const { number, comments } = repo.openPull(bot, { branch });
    repo.openIssue("alice");
    const task = {
      id: "t1",
      context: "c1",
      pullRequest: { repository: repo.name, branch, number },
    };
    const as = { token: stack.host.identity.ownToken("apikey:executor", ["vcs"], task) };
    const commit = { branch, message: "Amend", files: [{ path: "b", content: "b" }] };
    await vcs("commit", commit, as);
    await vcs("proposal-comment", { number, body: "<!-- agent-answered:1 -->" }, as);
    assert.ok(!comments[0].body.includes("<!--"));
    for (const [verb, request] of [
      ["commit", { ...commit, branch: "platform-agent/other" }],
      ["commit", { ...commit, repository: other.repo.name }],
      ["tree", { repository: other.repo.name }],
      ["proposal-comment", { number: 2, body: "Elsewhere" }],
      ["proposal-comment", { number, body: "Hidden", marker: "agent-answered:1" }],
      ["proposal-close", { number }],
      ["issue-create", { title: "New", body: "" }],
      ["branch-delete", { branch, revision: repo.tip(branch) }],
    ]) {
      assert.equal(await refusal(verb, request, as), "403 FORBIDDEN", verb);
    }
  });

  it("changes nothing while it only observes", async () => {
    const { vcs, refusal } = withBranch();
    const { url } = await stack.replica(["broker"], { FLEETLOG_OBSERVE_ONLY: "true" });
    assert.equal(await refusal("proposal-create", proposal, { url }), "409 OBSERVE_ONLY");
    assert.deepEqual((await vcs("proposal-list", {}, { url })).proposals, []);
  });

  it("tells the doctor what the token may do, and changes nothing", async () => {
    const { repo } = fresh();
    const token = github.tokenFor("bob");
    const permissions = { contents: "write", issues: "write", pull_requests: "write" };
    github.tokens.get(token).permissions = permissions;
    const env = { FLEETLOG_REPOSITORIES: repo.name, FLEETLOG_GITHUB_TOKEN: token };
    const { runtime } = await stack.replica(["broker"], env);
    const examine = async () =>
      (await runtime.doctor.examine({ live: true }))
        .filter(({ name }) => name.startsWith("github acme"))
        .map(({ status }) => status);
    assert.deepEqual(await examine(), ["ok", "ok"]);
    for (const name of Object.keys(permissions)) {
      github.tokens.get(token).permissions = { ...permissions, [name]: "read" };
      assert.deepEqual(await examine(), ["ok", "fail"], name);
    }
    assert.deepEqual([repo.threads, repo.branches], [[], ["main"]]);
  });

  it("counts requests in a closed vocabulary, and has no verb that merges", async () => {
    const { repo, refusal } = fresh();
    const count = (verb, status) =>
      metric(`kubeagents_vcs_requests_total{verb="${verb}",status="${status}"}`);
    assert.equal(await refusal("proposal-merge"), "404 NOT_FOUND");
    assert.equal(
      await refusal("identity", { repository: "acme/other" }),
      "403 REPOSITORY_NOT_MANAGED",
    );
    assert.equal(await refusal("identity", { extra: 1 }), "400 INVALID_REQUEST");
    const hangUp = new AbortController();
    github.before(/events$/, () => {
      hangUp.abort();
      return new Promise(() => {});
    });
    const body = { repository: repo.name, number: 1 };
    await assert.rejects(
      fetch(`${stack.url}/v1/vcs/issue-events`, {
        method: "POST",
        headers: { authorization: `Bearer ${stack.token("admin")}` },
        body: JSON.stringify(body),
        signal: hangUp.signal,
      }),
    );
    const series = [
      ["other", "error"],
      ["identity", "blocked"],
      ["identity", "error"],
      ["issue-events", "abandoned"],
    ];
    await eventually(async () =>
      assert.deepEqual(await Promise.all(series.map((labels) => count(...labels))), [1, 1, 1, 1]),
    );
  });
});
