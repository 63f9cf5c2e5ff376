import { createHash } from "node:crypto";
import { FleetlogError } from "../../../schemas/errors.ts";
import { maxBodyLength, vcsVerbs } from "../../../schemas/vcs.ts";
import { markerLine, markersIn } from "../../../services/runtime/markdown.ts";

export const us = "fleetlog[bot]";

const accountOf = (login) => ({ login, bot: login.endsWith("[bot]") });
const marked = (body, marker) => (marker ? `${body}\n\n${markerLine(marker)}` : body);
const hasAny = (item, markers) => item.own && markersIn(item.body).some((m) => markers.includes(m));

/**
 * The broker's verbs on a repository in memory, fast enough for thousands of runs. The real broker
 * and the GitHub stand-in are in service.test.ts.
 */
export class MemoryForge {
  threads = [];
  /** The base branch's files. */
  files = new Map();
  /** Each branch's commits, oldest first. */
  branches = new Map();
  writes = [];
  access = new Map([["alice", "yes"]]);
  /** Called before and after each verb, and may throw. */
  intercept = (_verb, _when, _request) => {};
  #serial = 0;

  constructor(clock) {
    this.clock = clock;
  }

  get issues() {
    return this.threads.filter(({ branch }) => !branch);
  }

  get pulls() {
    return this.threads.filter(({ branch }) => branch);
  }

  vcs = async (verb, given) => {
    const request = vcsVerbs[verb].request.parse(given);
    if (request.body?.length > maxBodyLength) throw new FleetlogError("FORGE_REJECTED", "too long");
    const instead = this.intercept(verb, "before", request);
    const result = structuredClone(instead ?? this.#verbs[verb](request));
    this.intercept(verb, "after", request);
    return result;
  };

  open(by, fields) {
    const number = this.threads.length + 1;
    const thread = {
      ...{ number, url: `https://github.example/acme/infra/${number}`, state: "open", labels: [] },
      ...{ author: accountOf(by), own: by === us, closed_at: null, merged_at: null, fork: false },
      ...{ comments: [], events: [], updated_at: this.clock(), ...fields },
    };
    this.threads.push(thread);
    return thread;
  }

  comment(by, thread, body) {
    const comment = {
      node_id: `IC_${++this.#serial}`,
      author: accountOf(by),
      own: by === us,
      body,
    };
    thread.comments.push(Object.assign(comment, { created_at: this.clock() }));
    return comment;
  }

  close(by, thread, state = "closed") {
    Object.assign(thread, { state, closed_at: this.clock() });
    thread.events.push({ event: "closed", actor: accountOf(by) });
  }

  reopen(by, thread) {
    Object.assign(thread, { state: "open", closed_at: null });
    thread.events.push({ event: "reopened", actor: accountOf(by) });
  }

  merge(by, pull) {
    this.close(by, pull, "merged");
    pull.merged_at = pull.closed_at;
    for (const { path, content } of pull.commits) this.files.set(path, content);
  }

  push(by, branch, { path, content }, message = "Amend the fix") {
    const revision = createHash("sha1")
      .update(`${++this.#serial}`)
      .digest("hex");
    const commit = { revision, message, author: accountOf(by), path, content };
    const commits = [...(this.branches.get(branch) ?? []), commit];
    this.branches.set(branch, commits);
    for (const pull of this.pulls)
      if (pull.branch === branch && pull.state === "open")
        Object.assign(pull, { revision, commits });
    return commit;
  }

  #tip(branch) {
    return this.branches.get(branch)?.at(-1).revision ?? null;
  }

  #numbered(number) {
    if (!this.threads[number - 1]) throw new FleetlogError("FORGE_NOT_FOUND", `no #${number}`);
    return this.threads[number - 1];
  }

  #wrote(what, result) {
    this.writes.push(what);
    return result;
  }

  #update({ number, title, body, add_labels, remove_labels }) {
    const thread = this.#numbered(number);
    const labels = [...new Set([...thread.labels, ...add_labels])];
    Object.assign(thread, title && { title }, body && { body });
    thread.labels = labels.filter((label) => !remove_labels.includes(label));
    return this.#wrote(`update ${number}`, { issue: thread, proposal: thread });
  }

  #comment({ number, body, marker, unless }) {
    const thread = this.#numbered(number);
    if (thread.comments.some((comment) => hasAny(comment, [marker, ...unless]))) return {};
    return this.#wrote(`comment ${number}`, this.comment(us, thread, marked(body, marker)));
  }

  #close({ number }) {
    const thread = this.#numbered(number);
    const changed = thread.state === "open";
    if (changed) this.close(us, thread);
    return this.#wrote(`close ${number}`, { proposal: thread, changed });
  }

  #comments({ number }) {
    const { comments } = this.#numbered(number);
    return { comments: comments.slice(0, 1000), complete: comments.length <= 1000 };
  }

  #verbs = {
    permission: ({ login }) => ({ write: this.access.get(login) ?? "no" }),
    "label-ensure": () => ({}),
    "branch-view": ({ branch }) => ({ revision: this.#tip(branch), base_revision: "b".repeat(40) }),
    "branch-delete": ({ branch }) => this.#wrote("delete", this.branches.delete(branch)),
    tree: () => ({ revision: "b".repeat(40), paths: [...this.files.keys()] }),
    snapshot: ({ paths }) => ({
      files: paths.map((path) => ({ path, content: this.files.get(path) })),
      next: null,
    }),
    commit: ({ branch, files: [file], message, expected }) => {
      const tip = this.branches.get(branch)?.at(-1);
      if ((tip?.content ?? this.files.get(file.path)) === file.content)
        return { revision: this.#tip(branch), base: "main" };
      if (expected !== this.#tip(branch)) throw new FleetlogError("BRANCH_DIVERGED", "it moved");
      return this.#wrote("commit", this.push(us, branch, file, message));
    },
    "issue-create": ({ title, body, labels, marker }) => ({
      issue:
        this.issues.find((issue) => hasAny(issue, [marker])) ??
        this.#wrote("issue", this.open(us, { title, body: marked(body, marker), labels })),
    }),
    "issue-list": ({ labels }) => ({
      issues: this.issues.filter(
        (issue) => issue.state === "open" && labels.every((label) => issue.labels.includes(label)),
      ),
    }),
    "issue-view": ({ number }) => ({ issue: this.#numbered(number) }),
    "issue-events": ({ number }) => ({ events: this.#numbered(number).events }),
    "issue-update": (request) => this.#update(request),
    "issue-comment": (request) => this.#comment(request),
    "issue-comments": (request) => this.#comments(request),
    "issue-close": (request) => this.#close(request),
    "proposal-create": ({ branch, title, body, labels }) => {
      const head = { branch, revision: this.#tip(branch), commits: this.branches.get(branch) };
      const open = this.pulls.find((pull) => pull.branch === branch && pull.state === "open");
      return {
        proposal: open ?? this.#wrote("pull", this.open(us, { ...head, title, body, labels })),
      };
    },
    "proposal-list": ({ branch, branch_prefix = "" }) => ({
      proposals: this.pulls
        .filter((pull) => (branch ? pull.branch === branch : pull.branch.startsWith(branch_prefix)))
        .reverse(),
      complete: true,
    }),
    "proposal-commits": ({ number }) => ({
      commits: this.#numbered(number).commits,
      complete: true,
    }),
    "proposal-update": (request) => this.#update(request),
    "proposal-comment": (request) => this.#comment(request),
    "proposal-comments": (request) => this.#comments(request),
    "proposal-close": (request) => this.#close(request),
  };
}
