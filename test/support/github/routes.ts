import { checkText, Failure, found, invalid, ordered, paged } from "./answers.ts";
import * as shapes from "./shapes.ts";

const { commentShape, issueShape, labelShape, pullShape, userShape } = shapes;
const permissions = { maintain: "write", triage: "read" };

const threadOf = ({ repo, params }) => found(repo.thread(params.issue_number));
const pullOf = ({ repo, params }) =>
  found(repo.pulls.find((p) => p.number === +params.pull_number));
const labelsOf = (repo, thread) => thread.labels.map((name) => labelShape(repo, name));
const inState = (threads, { state = "open" }) =>
  threads.filter((thread) => state === "all" || thread.state === state);

function listComments(kind, threadsOf) {
  return (call) => {
    const all = threadsOf(call).flatMap((thread) => thread.comments);
    const chosen = ordered(
      call.query,
      all.filter((comment) => comment.kind === kind),
      "asc",
    );
    return paged(call, chosen, (comment) => commentShape(call.repo, comment));
  };
}

function react(kind) {
  return ({ repo, params, body: { content }, login, github }) => {
    const all = repo.threads.flatMap((thread) => thread.comments);
    const comment = found(all.find((one) => one.kind === kind && one.id === +params.comment_id));
    const known = comment.reactors.includes(`${login} ${content}`);
    if (!known) {
      comment.reactors.push(`${login} ${content}`);
      comment.reactions.push(content);
    }
    const made = { id: comment.id, node_id: `REA_${comment.id}`, created_at: github.now };
    return [known ? 200 : 201, { ...made, content, user: userShape(login) }];
  };
}

function update(threadIn, shape) {
  return (call) => {
    const { repo, login } = call;
    const thread = threadIn(call);
    const { title = thread.title, body = thread.body, state, state_reason } = call.body;
    checkText("Issue", { title, body }, ["title"]);
    if (title !== thread.title || body !== thread.body) {
      repo.rewrite(login, thread.number, { title, body });
    }
    if (state === "closed") repo.close(login, thread.number, state_reason);
    if (state === "open" && thread.state !== "open") repo.reopen(login, thread.number);
    return [200, shape(repo, thread)];
  };
}

function createPull({ repo, login, body: { head = "", base, title, body, draft } }) {
  const branch = head.split(":").at(-1);
  const refuse = (message) => invalid("PullRequest", "custom", { message });
  checkText("PullRequest", { title, body }, ["title"]);
  if (!repo.tip(branch)) throw invalid("PullRequest", "invalid", { field: "head" });
  if (!repo.tip(base)) throw invalid("PullRequest", "invalid", { field: "base" });
  if (inState(repo.pulls, {}).some((p) => !p.fork && p.branch === branch && p.base === base)) {
    throw refuse(`A pull request already exists for ${repo.name.split("/")[0]}:${branch}.`);
  }
  if (repo.log(`${repo.tip(base)}..${repo.tip(branch)}`).length === 0) {
    throw refuse(`No commits between ${base} and ${branch}`);
  }
  return [201, pullShape(repo, repo.openPull(login, { branch, base, title, body, draft }))];
}

function listPulls(call) {
  const { repo, query } = call;
  const headOf = (pull) => `${(pull.fork ?? repo.name).split("/")[0]}:${pull.branch}`;
  const pulls = inState(repo.pulls, query)
    // Without its owner, GitHub ignores this filter.
    .filter((pull) => !query.head?.includes(":") || headOf(pull) === query.head)
    .filter((pull) => !query.base || pull.base === query.base);
  const chosen = ordered(query, pulls, (query.sort ?? "created") === "created" ? "desc" : "asc");
  return paged(call, chosen, (pull) => shapes.listedPullShape(repo, pull));
}

function listIssues(call) {
  const { repo, query } = call;
  const wanted = query.labels?.toLowerCase().split(",").filter(Boolean) ?? [];
  const threads = inState(repo.threads, query)
    .filter(({ labels }) => wanted.every((name) => labels.some((l) => l.toLowerCase() === name)))
    .filter(({ author }) => !query.creator || author === query.creator);
  return paged(call, ordered(query, threads, "desc"), (thread) => issueShape(repo, thread));
}

/** Below `/repos/{owner}/{repo}`, named as in GitHub's OpenAPI document. The first match answers. */
export const repositoryRoutes = {
  "GET ": ({ repo }) => [200, shapes.repositoryShape(repo)],
  "GET /collaborators/{username}/permission": ({ repo, params: { username } }) => {
    const given = repo.roles.get(username.toLowerCase());
    if (given === null) throw new Failure(404, `${username} is not a user`);
    const role_name = given ?? "read";
    const user = { ...userShape(username), role_name };
    return [200, { permission: permissions[role_name] ?? role_name, role_name, user }];
  },

  "GET /labels/{name}": ({ repo, params: { name } }) => {
    return [200, labelShape(repo, found(repo.labels.get(name.toLowerCase())).name)];
  },
  "POST /labels": ({ repo, body: { name, color, description = null } }) => {
    if (repo.labels.has(name.toLowerCase()))
      throw invalid("Label", "already_exists", { field: "name" });
    repo.labels.set(name.toLowerCase(), { name, color, description });
    return [201, labelShape(repo, name)];
  },
  "PATCH /labels/{name}": ({ repo, params: { name }, body }) => {
    Object.assign(found(repo.labels.get(name.toLowerCase())), body);
    return [200, labelShape(repo, name)];
  },

  "GET /issues": listIssues,
  "POST /issues": ({ repo, login, body }) => {
    checkText("Issue", body, ["title"]);
    return [201, issueShape(repo, repo.openIssue(login, body))];
  },
  "GET /issues/comments": listComments("conversation", ({ repo }) => repo.threads),
  "POST /issues/comments/{comment_id}/reactions": react("conversation"),
  "GET /issues/{issue_number}": (call) => [200, issueShape(call.repo, threadOf(call))],
  "PATCH /issues/{issue_number}": update(threadOf, issueShape),
  "GET /issues/{issue_number}/comments": listComments("conversation", (call) => [threadOf(call)]),
  "POST /issues/{issue_number}/comments": (call) => {
    const { repo, login, body } = call;
    checkText("IssueComment", body, ["body"]);
    return [201, commentShape(repo, repo.comment(login, threadOf(call).number, body.body))];
  },
  "GET /issues/{issue_number}/events": (call) =>
    paged(call, threadOf(call).events, (event) => shapes.eventShape(call.repo, event)),
  "POST /issues/{issue_number}/labels": (call) => {
    const thread = threadOf(call);
    for (const name of call.body.labels) call.repo.label(call.login, thread.number, name);
    return [200, labelsOf(call.repo, thread)];
  },
  "DELETE /issues/{issue_number}/labels/{name}": (call) => {
    const thread = threadOf(call);
    const name = thread.labels.find((one) => one.toLowerCase() === call.params.name.toLowerCase());
    if (!name) throw new Failure(404, "Label does not exist");
    call.repo.unlabel(call.login, thread.number, name);
    return [200, labelsOf(call.repo, thread)];
  },

  "GET /pulls": listPulls,
  "POST /pulls": createPull,
  "GET /pulls/comments": listComments("inline", ({ repo }) => repo.threads),
  "POST /pulls/comments/{comment_id}/reactions": react("inline"),
  "GET /pulls/{pull_number}": (call) => [200, pullShape(call.repo, pullOf(call))],
  "PATCH /pulls/{pull_number}": update(pullOf, pullShape),
  "GET /pulls/{pull_number}/comments": listComments("inline", (call) => [pullOf(call)]),
  "GET /pulls/{pull_number}/reviews": listComments("review", (call) => [pullOf(call)]),
  "GET /pulls/{pull_number}/commits": (call) => {
    const { baseRevision, revision } = pullOf(call);
    const commits = call.repo.log(`${baseRevision}..${revision}`).reverse().slice(0, 250);
    return paged(call, commits, (commit) => shapes.commitShape(call.repo, commit));
  },
  "GET /pulls/{pull_number}/files": (call) => {
    const { baseRevision, revision } = pullOf(call);
    const files = call.repo.changedFiles(baseRevision, revision).slice(0, 3000);
    return paged(call, files, (file) => shapes.fileShape(call.repo, file));
  },
};
