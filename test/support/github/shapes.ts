// The stand-in's state, as GitHub's API and webhooks show it.

const urls = (base, names) =>
  Object.fromEntries(names.split(/\s+/).map((name) => [`${name}_url`, `${base}/${name}`]));
const each = (names, value) => Object.fromEntries(names.split(/\s+/).map((name) => [name, value]));
const links = (href, names) => ({ _links: each(names, { href }) });
const idOf = (text) => [...text].reduce((id, char) => (id * 31 + char.charCodeAt(0)) % 1e9, 7);

export function userShape(login) {
  if (!login) return null;
  const url = `https://github.example/${encodeURIComponent(login)}`;
  return {
    ...urls(url, "avatar events followers following gists html organizations received_events"),
    ...urls(url, "repos starred subscriptions"),
    url,
    login,
    id: idOf(login),
    node_id: `U_${idOf(login)}`,
    gravatar_id: "",
    site_admin: false,
    type: login.endsWith("[bot]") ? "Bot" : "User",
  };
}

export function repositoryShape(repo, fullName = repo.name) {
  const [owner, name] = fullName.split("/");
  const url = `${repo.github.url}/repos/${fullName}`;
  return {
    ...urls(
      url,
      `archive assignees blobs branches collaborators comments commits compare contents contributors
      deployments downloads events forks git_commits git_refs git_tags hooks issue_comment
      issue_events issues keys labels languages merges milestones notifications pulls releases
      stargazers statuses subscribers subscription tags teams trees git ssh svn`,
    ),
    ...each("forks forks_count open_issues open_issues_count stargazers_count watchers", 0),
    ...each("watchers_count network_count subscribers_count", 0),
    ...each("has_downloads has_projects has_wiki has_pages has_discussions", false),
    ...each("archived disabled", false),
    ...each("description homepage language license mirror_url", null),
    ...each("pushed_at created_at updated_at", "2020-01-01T00:00:00Z"),
    id: idOf(fullName),
    node_id: `R_${idOf(fullName)}`,
    name,
    full_name: fullName,
    owner: userShape(owner),
    private: true,
    fork: fullName !== repo.name,
    has_issues: true,
    size: repo.sizeKiB,
    default_branch: repo.defaultBranch,
    url,
    html_url: `${repo.github.url}/${fullName}`,
    clone_url: `${repo.github.url}/${fullName}.git`,
  };
}

export function labelShape(repo, name) {
  const label = repo.labels.get(name.toLowerCase());
  const url = `${repo.apiUrl}/labels/${encodeURIComponent(name)}`;
  const unarchived = { archived_at: null, archived_by: null };
  return { ...label, ...unarchived, id: idOf(name), node_id: `LA_${name}`, url, default: false };
}

function threadShape(repo, thread) {
  const { id, number, title, state, created_at, updated_at, closed_at } = thread;
  return {
    ...{ id, number, title, state, created_at, updated_at, closed_at },
    node_id: thread.node_id,
    html_url: thread.url,
    body: thread.body || null,
    user: userShape(thread.author),
    labels: thread.labels.map((name) => labelShape(repo, name)),
    // GitHub says this of private members too, even of administrators.
    author_association: "NONE",
    assignee: null,
    milestone: null,
    locked: false,
  };
}

export function issueShape(repo, thread) {
  const url = `${repo.apiUrl}/issues/${thread.number}`;
  const pull = { ...urls(thread.url, "diff html patch"), url, merged_at: thread.merged_at };
  return {
    ...threadShape(repo, thread),
    ...urls(url, "comments events labels repository"),
    ...(thread.branch && { pull_request: pull }),
    url,
    comments: thread.comments.length,
    state_reason: thread.state_reason,
    closed_by: userShape(thread.closed_by),
  };
}

export function listedPullShape(repo, pull) {
  const url = `${repo.apiUrl}/pulls/${pull.number}`;
  const end = (fullName, ref, sha) => {
    const repository = repositoryShape(repo, fullName);
    const user = repository.owner;
    return { label: `${user.login}:${ref}`, ref, sha, user, repo: repository };
  };
  return {
    ...threadShape(repo, pull),
    ...urls(url, "comments commits diff issue patch review_comment review_comments statuses"),
    ...links(url, "comments commits statuses html issue review_comments review_comment self"),
    url,
    draft: pull.draft,
    head: end(pull.fork ?? repo.name, pull.branch, pull.revision),
    base: end(repo.name, pull.base, pull.baseRevision),
    merged_at: pull.merged_at,
    merge_commit_sha: pull.mergeRevision ?? "f".repeat(40),
    auto_merge: null,
  };
}

export function pullShape(repo, pull) {
  return {
    ...listedPullShape(repo, pull),
    ...each("additions changed_files comments commits deletions review_comments", 0),
    mergeable: null,
    mergeable_state: "unknown",
    maintainer_can_modify: false,
    merged: Boolean(pull.merged_at),
    merged_by: pull.merged_at ? userShape(pull.closed_by) : null,
  };
}

export function commentShape(repo, comment) {
  const { id, node_id, body, kind, number, created_at, updated_at } = comment;
  const thread = repo.thread(number);
  const shared = {
    ...{ id, node_id, body },
    user: userShape(comment.author),
    html_url: `${thread.url}#comment-${id}`,
    author_association: "NONE",
  };
  const dated = { ...shared, created_at, updated_at, url: `${repo.apiUrl}/comments/${id}` };
  if (kind === "conversation") return { ...dated, issue_url: `${repo.apiUrl}/issues/${number}` };
  const onPull = {
    pull_request_url: `${repo.apiUrl}/pulls/${number}`,
    commit_id: thread.revision,
    ...links(thread.url, "self html pull_request"),
  };
  if (kind === "review") {
    const submitted = comment.state !== "PENDING" && { submitted_at: created_at };
    return { ...shared, ...onPull, state: comment.state, ...submitted };
  }
  return {
    ...dated,
    ...onPull,
    path: comment.path,
    line: 1,
    position: 1,
    original_position: 1,
    diff_hunk: "@@ -1 +1 @@",
    original_commit_id: thread.revision,
    pull_request_review_id: comment.reviewId ?? null,
  };
}

export function eventShape(repo, { id, event, actor, label, created_at }) {
  return {
    ...{ id, event, created_at },
    ...each("commit_id commit_url performed_via_github_app", null),
    ...(label && { label: { name: label, color: "ededed" } }),
    node_id: `E_${id}`,
    url: `${repo.apiUrl}/issues/events/${id}`,
    actor: userShape(actor),
  };
}

export function commitShape(repo, { revision: sha, message, email, author, date }) {
  const url = `${repo.apiUrl}/commits/${sha}`;
  const person = { name: author, email, date };
  const login = /^(?:\d+\+)?(.+)@users\.noreply\.github\.com$/.exec(email)?.[1];
  const tree = { sha, url };
  return {
    ...urls(url, "html comments"),
    ...each("author committer", userShape(login)),
    ...{ url, sha, node_id: `C_${sha}`, parents: [] },
    commit: { ...each("author committer", person), message, comment_count: 0, tree, url },
  };
}

export function fileShape(repo, file) {
  const counts = each("additions changes deletions", 0);
  return { ...urls(repo.apiUrl, "blob contents raw"), ...counts, sha: null, ...file };
}

export function installationShape(github, owner) {
  return {
    ...urls(github.url, "access_tokens html repositories"),
    ...each("created_at updated_at", "2020-01-01T00:00:00Z"),
    ...each("single_file_name suspended_by suspended_at", null),
    id: idOf(owner),
    app_id: github.app.id,
    app_slug: github.app.slug,
    target_id: idOf(owner),
    target_type: "Organization",
    repository_selection: "selected",
    events: [],
    // The document wants it to be a user and an enterprise at once.
    account: {
      ...userShape(owner),
      ...each("name slug", owner),
      ...each("created_at updated_at", null),
    },
    permissions: github.app.permissions,
  };
}
