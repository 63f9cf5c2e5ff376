import { Branches } from "./branches.ts";
import { commentShape, issueShape, labelShape, pullShape } from "./shapes.ts";

const commentEvents = {
  conversation: "issue_comment",
  inline: "pull_request_review_comment",
  review: "pull_request_review",
};
const nodePrefixes = { conversation: "IC", inline: "PRRC", review: "PRR" };
const closingKeyword = /\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#(\d+)/gi;

/** A repository's state, and what can be done to it. `by` is the login of whoever acts. */
export class Repository extends Branches {
  threads = [];
  labels = new Map();
  roles = new Map([["alice", "write"]]);
  sizeKiB = 1;

  get apiUrl() {
    return `${this.github.url}/repos/${this.name}`;
  }

  get issues() {
    return this.threads.filter((thread) => !thread.branch);
  }

  get pulls() {
    return this.threads.filter((thread) => thread.branch);
  }

  thread(number) {
    return this.threads[number - 1];
  }

  /** `admin`, `maintain`, `write`, `triage` or `read`; or null for an account that is gone. */
  permit(login, role) {
    this.roles.set(login.toLowerCase(), role);
  }

  openIssue(by, { title = "An issue", body = "", labels = [] } = {}) {
    const issue = this.#open(by, "issues", { title, body });
    for (const name of labels) this.label(by, issue.number, name);
    return issue;
  }

  /** With `fork: true` the branch, which is kept here all the same, is shown as a fork's. */
  openPull(by, { branch, base = this.defaultBranch, title = "A change", body = "", ...rest }) {
    const pull = this.#open(by, "pull", {
      ...{ branch, base, title, body },
      draft: rest.draft ?? false,
      fork: rest.fork ? `${by.replace("[bot]", "")}/${this.name.split("/")[1]}` : undefined,
      revision: this.tip(branch),
      baseRevision: this.tip(base),
    });
    for (const name of rest.labels ?? []) this.label(by, pull.number, name);
    return pull;
  }

  comment(by, number, body) {
    return this.#write(by, number, { kind: "conversation", body });
  }

  inlineComment(by, number, body, path = "README.md") {
    return this.#write(by, number, { kind: "inline", body, path });
  }

  /** `COMMENTED`, `APPROVED`, `CHANGES_REQUESTED` or `PENDING`. */
  review(by, number, body, state = "COMMENTED") {
    return this.#write(by, number, { kind: "review", body, state });
  }

  edit(comment, body, by = comment.author) {
    Object.assign(comment, { body, updated_at: this.github.now });
    this.#announceComment(by, comment, "edited");
  }

  deleteComment(comment, by = comment.author) {
    const { comments } = this.thread(comment.number);
    comments.splice(comments.indexOf(comment), 1);
    this.#announceComment(by, comment, "deleted");
  }

  /** Changes the title or the body. */
  rewrite(by, number, text) {
    this.#announce(by, Object.assign(this.thread(number), text), "edited");
  }

  label(by, number, wanted) {
    const key = wanted.toLowerCase();
    if (!this.labels.has(key)) {
      this.labels.set(key, { name: wanted, color: "ededed", description: null });
    }
    const { name } = this.labels.get(key);
    const thread = this.thread(number);
    if (thread.labels.includes(name)) return;
    thread.labels.push(name);
    this.#record(by, thread, "labeled", name);
  }

  unlabel(by, number, name) {
    const thread = this.thread(number);
    thread.labels = thread.labels.filter((label) => label.toLowerCase() !== name.toLowerCase());
    this.#record(by, thread, "unlabeled", name);
  }

  close(by, number, reason = "completed") {
    const thread = this.thread(number);
    if (thread.state === "closed") return;
    Object.assign(thread, { state: "closed", closed_at: this.github.now, closed_by: by });
    if (!thread.branch) thread.state_reason = reason;
    this.#record(by, thread, "closed");
  }

  reopen(by, number) {
    const thread = this.thread(number);
    Object.assign(thread, { state: "open", closed_at: null, closed_by: null });
    if (!thread.branch) thread.state_reason = "reopened";
    this.#record(by, thread, "reopened");
  }

  /** Keeps the branch, and closes the issues that the body or a commit says it fixes. */
  merge(by, number, squash = false) {
    const pull = this.thread(number);
    if (pull.state !== "open") throw new Error(`#${number} is not open`);
    pull.baseRevision = this.tip(pull.base);
    const messages = this.log(`${pull.baseRevision}..${pull.revision}`).map((c) => c.message);
    pull.mergeRevision = this.mergeInto(pull.base, pull.revision, pull.title, squash);
    pull.merged_at = this.github.now;
    pull.events.push({
      id: this.github.nextId(),
      event: "merged",
      actor: by,
      created_at: pull.merged_at,
    });
    this.close(by, number);
    this.refsMoved(by);
    for (const [, fixed] of [pull.body, ...messages].join("\n").matchAll(closingKeyword)) {
      if (this.thread(fixed)) this.close(by, fixed);
    }
    return pull.mergeRevision;
  }

  squash(by, number) {
    return this.merge(by, number, true);
  }

  override refsMoved(by) {
    super.refsMoved(by);
    for (const pull of this.pulls.filter(({ state }) => state === "open")) {
      const tip = this.tip(pull.branch);
      pull.baseRevision = this.tip(pull.base) ?? pull.baseRevision;
      if (!tip) this.close(by, pull.number);
      else if (tip !== pull.revision) {
        this.#announce(by, Object.assign(pull, { revision: tip }), "synchronize");
      }
    }
  }

  #open(author, path, fields) {
    const id = this.github.nextId();
    const number = this.threads.length + 1;
    const thread = {
      ...{ id, number, author, state: "open", labels: [], comments: [], events: [] },
      ...{ state_reason: null, closed_at: null, closed_by: null, merged_at: null },
      node_id: `${fields.branch ? "PR" : "I"}_kwDO${id}`,
      url: `${this.github.url}/${this.name}/${path}/${number}`,
      created_at: this.github.now,
      ...fields,
    };
    this.threads.push(thread);
    this.#announce(author, thread, "opened");
    return thread;
  }

  #write(author, number, fields) {
    const id = this.github.nextId();
    const { now } = this.github;
    const comment = {
      ...{ id, number, author, created_at: now, updated_at: now, reactions: [], reactors: [] },
      node_id: `${nodePrefixes[fields.kind]}_kwDO${id}`,
      ...fields,
    };
    this.thread(number).comments.push(comment);
    if (fields.state === "PENDING") return comment;
    this.#announceComment(author, comment, fields.kind === "review" ? "submitted" : "created");
    return comment;
  }

  #record(actor, thread, event, label?) {
    thread.events.push({
      id: this.github.nextId(),
      event,
      actor,
      label,
      created_at: this.github.now,
    });
    this.#announce(actor, thread, event, label && { label: labelShape(this, label) });
  }

  #announce(by, thread, action, rest = {}) {
    thread.updated_at = this.github.now;
    this.github.announce(this, by, thread.branch ? "pull_request" : "issues", () => ({
      action,
      ...(thread.branch
        ? { number: thread.number, pull_request: pullShape(this, thread) }
        : { issue: issueShape(this, thread) }),
      ...rest,
    }));
  }

  #announceComment(by, comment, action) {
    const thread = this.thread(comment.number);
    // GitHub cannot be relied on to do this for the other kinds.
    if (comment.kind === "conversation") thread.updated_at = this.github.now;
    this.github.announce(this, by, commentEvents[comment.kind], () => ({
      action,
      [comment.kind === "review" ? "review" : "comment"]: commentShape(this, comment),
      ...(comment.kind === "conversation"
        ? { issue: issueShape(this, thread) }
        : { pull_request: pullShape(this, thread) }),
    }));
  }
}
