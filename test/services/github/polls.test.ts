import assert from "node:assert/strict";
import { githubInputOf } from "../../../services/runtime/github-inputs.ts";
import { eventually, times } from "../../support/eventually.ts";
import { startBroker } from "../../support/github/broker.ts";
import { startGithub } from "../../support/github/index.ts";
import { cleanup } from "../../support/servers.ts";
import { deliver, request, startStack } from "../../support/stack.ts";

const branch = "platform-agent/change";
const bodiesIn = (inputs) => inputs.flatMap(({ comment }) => comment?.body ?? []);

describe("a poll", () => {
  const defer = cleanup(after);
  let github;
  let fresh;
  before(async () => {
    ({ github, fresh } = await startBroker(defer));
  });
  /** Polls until there is no more, from where it last stopped. */
  const pollerOf = (vcs) => {
    let cursor;
    return async () => {
      const inputs = [];
      for (let more = true; more;) {
        const answer = await vcs("poll", { cursor });
        inputs.push(...answer.inputs);
        ({ cursor, more } = answer);
      }
      return inputs;
    };
  };

  it("starts with what is open, and the last hour's comments", async () => {
    const { repo, vcs } = fresh();
    github.advance(-7200);
    repo.comment("alice", repo.openIssue("alice", { title: "Open" }).number, "Old");
    repo.close("alice", repo.openIssue("alice", { title: "Closed" }).number);
    github.advance(7200);
    repo.comment("alice", repo.openIssue("alice", { title: "New" }).number, "Recent");
    const inputs = await pollerOf(vcs)();
    assert.deepEqual(
      inputs.map(({ issue, comment }) => issue?.title ?? comment.body),
      ["Open", "New", "Recent"],
    );
  });

  it("finds each comment and edit once, also within the second of the last poll", async () => {
    const { repo, vcs } = fresh();
    const poll = pollerOf(vcs);
    repo.push(branch, { a: "a" });
    const { number } = repo.openPull(github.app.login, { branch });
    await poll();
    for (const write of ["comment", "inlineComment", "review"]) {
      repo[write]("alice", number, write);
      const found = (await poll()).filter(({ kind }) => kind === "comment");
      assert.deepEqual(
        found.map(({ on, comment }) => [on, comment.body]),
        [["proposal", write]],
      );
    }
    repo.edit(repo.thread(number).comments[0], "Edited");
    assert.deepEqual(bodiesIn(await poll()), ["Edited"]);
    assert.deepEqual(await poll(), []);
  });

  it("finds a comment that GitHub listed late", async () => {
    const { repo, vcs } = fresh();
    const poll = pollerOf(vcs);
    const { number } = repo.openIssue("alice");
    repo.comment("alice", number, "Prompt");
    await poll();
    github.advance(-30);
    repo.comment("alice", number, "Late");
    github.advance(30);
    assert.deepEqual(bodiesIn(await poll()), ["Late"]);
  });

  it("finds a review of a quiet pull request, with the comments drafted long before", async () => {
    const { repo, vcs } = fresh();
    const poll = pollerOf(vcs);
    repo.push(branch, { a: "a" });
    const { number } = repo.openPull(github.app.login, { branch });
    repo.inlineComment("bob", number, "Earlier");
    github.advance(120);
    await poll();
    github.advance(-600);
    const draft = repo.inlineComment("alice", number, "Drafted");
    github.advance(600);
    draft.reviewId = repo.review("alice", number, "Summary").id;
    assert.deepEqual(bodiesIn(await poll()), ["Summary", "Drafted"]);
    github.advance(120);
    assert.deepEqual([await poll(), await poll()], [[], []]);
  });

  it("works through a backlog that changes meanwhile, and then costs no quota", async () => {
    const { repo, vcs } = fresh();
    const poll = pollerOf(vcs);
    const { number, comments } = repo.openIssue("alice");
    await poll();
    const bodies = times(350, (index) => {
      if (index >= 120) github.advance(1);
      return repo.comment("alice", number, `${index}`).body;
    });
    github.advance(120);
    let pages = 0;
    github.after(/issues\/comments$/, () => ++pages === 4 && repo.deleteComment(comments[210]), 4);
    assert.deepEqual(bodiesIn(await poll()), bodies);
    github.advance(120);
    await poll();
    await poll();
    const { remaining } = github.quota;
    github.advance(3600);
    assert.deepEqual(await poll(), []);
    assert.equal(github.quota.remaining, remaining);
  });
});

describe("polls and webhooks in the log", () => {
  const defer = cleanup(after);
  let github;
  let stack;
  let repo;
  before(async () => {
    github = await startGithub(defer, { "Acme/Infra": { "README.md": "Hi\n" } });
    repo = github.repository();
    const env = {
      ...github.env,
      FLEETLOG_REPOSITORIES: "acme/infra",
      FLEETLOG_GITHUB_POLL_SECONDS: "0.05",
    };
    stack = await startStack(defer, {
      services: ["github", "broker", "projector", "forensics"],
      env,
    });
  });
  const inputs = async () =>
    (
      await stack.rows(
        "select type, data from events where stream = 'GITHUB' order by sequence, index",
      )
    )
      .map(githubInputOf)
      .filter(Boolean);
  const seesBody = (body, count = 1) =>
    eventually(async () => {
      const found = (await inputs()).filter(({ comment }) => comment?.body === body);
      assert.equal(found.length, count);
      return found;
    });

  it("follows a pull request from who asked to its merged files, by polls alone", async () => {
    repo.push(branch, { "clusters/a.yaml": "a\n", "README.md": null, "README.txt": "Hi\n" });
    const token = stack.host.identity.ownToken("fleetlog:gitops", ["vcs"]);
    const body = {
      repository: "ACME/infra",
      branch,
      title: "Add a",
      body: "",
      record: "incidents/inc-1",
    };
    const headers = { "x-on-behalf-of": "slack:U1", "x-correlation-id": "task-1" };
    const { number } = (
      await request(stack.url, token, "POST", "/v1/vcs/proposal-create", body, headers)
    ).body.proposal;
    const merge_revision = repo.squash("alice", number);
    const columns =
      "title, state, proposed, asked_by, record, correlation_id, merged_by, merge_revision, files";
    await eventually(async () =>
      assert.deepEqual(await stack.rows(`select ${columns} from pull_requests`), [
        {
          ...{ title: "Add a", state: "merged", proposed: true, asked_by: "slack:U1" },
          ...{
            record: "incidents/inc-1",
            correlation_id: "task-1",
            merged_by: "alice",
            merge_revision,
          },
          files: ["README.md", "README.txt", "clusters/a.yaml"],
        },
      ]),
    );
    const calls =
      "select data ->> 'status' as status from events where data ->> 'subcommand' = 'proposal-create' order by sequence, index";
    assert.deepEqual(await stack.rows(calls), [{ status: "started" }, { status: "completed" }]);
  });

  it("gives a comment the same form by webhook and by poll, without its secrets", async () => {
    github.sendWebhooksTo(stack.url);
    const { number } = repo.openPull(github.app.login, { branch });
    for (const write of ["comment", "inlineComment", "review"]) {
      repo[write]("alice", number, `${write} ${github.token}`);
      const [one, other] = await seesBody(`${write} [REDACTED_SECRET]`, 2);
      assert.deepEqual({ ...one, repository: "" }, { ...other, repository: "" });
    }
    github.sendWebhooksTo(undefined);
  });

  it("has one replica poll, outlasts GitHub's failures, and hands the cursor on", async () => {
    const other = await stack.replica(["github", "broker"]);
    const polls = async ({ metricsUrl }) =>
      (await (await fetch(metricsUrl)).text()).match(/^fleetlog_github_polls_total.*/gm) ?? [];
    const holders = async () =>
      (
        await stack.rows(
          "select distinct data ->> 'holder' from events where type = 'fleetlog.poll.leased.v1'",
        )
      ).length;
    const { number } = repo.openIssue("alice");
    github.fail(/issues\/comments$/, 502, 6);
    repo.comment("alice", number, "During an outage");
    await seesBody("During an outage");
    // On a stalled machine a lease can run out, and then the other replica rightly polls.
    assert.ok((await polls(other)).length === 0 || (await holders()) > 1);
    await other.stop();
    await stack.restart({ FLEETLOG_GITHUB_POLL_SECONDS: "0" });
    repo.comment("alice", number, "While nobody polled");
    const asked = github.requests.length;
    await stack.replica(["github", "broker"]);
    await seesBody("While nobody polled");
    const listings = github.requests.slice(asked).filter(({ path }) => path.endsWith("/issues"));
    assert.deepEqual(
      listings.filter(({ query }) => !query.since),
      [],
    );
  });

  it("shows a pull request's latest state, whichever webhook comes last", async () => {
    const unmanaged = github.addRepository("acme/unmanaged");
    unmanaged.push(branch, { a: "a" });
    github.sendWebhooksTo(stack.url);
    const sent = github.deliveries.length;
    const { number } = unmanaged.openPull("bob", { branch });
    unmanaged.close("bob", number);
    github.advance(5);
    unmanaged.reopen("bob", number);
    await github.delivered();
    const [opened, closed, reopened] = github.deliveries.slice(sent);
    const orders = [
      [closed, opened],
      [reopened, closed, opened],
    ];
    for (const [index, order] of orders.entries()) {
      for (const { payload } of order) {
        const pull_request = { ...payload.pull_request, number: index + 2 };
        await deliver(stack.url, "pull_request", { ...payload, pull_request });
      }
    }
    const query =
      "select state, proposed from pull_requests where repository = 'acme/unmanaged' order by number";
    assert.deepEqual(
      await stack.rows(query),
      ["open", "closed", "open"].map((state) => ({ state, proposed: false })),
    );
  });
});
