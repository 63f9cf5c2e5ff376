import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { git, importCommit } from "./git.ts";

const statuses = { A: "added", M: "modified", D: "removed", R: "renamed", T: "changed" };

/** A bare git repository. */
export class Branches {
  defaultBranch = "main";
  #tips = new Map();

  constructor(github, name) {
    this.github = github;
    this.name = name;
    this.folder = join(github.folder, `${name}.git`);
    mkdirSync(join(this.folder, "hooks"), { recursive: true });
    this.git("init", "--bare", "--quiet", "--template=", "--initial-branch=main");
  }

  git(...args) {
    return git(this.folder, args).trim();
  }

  /** Called whenever a ref may have moved. */
  refsMoved(_by) {
    const lines = this.git(
      "for-each-ref",
      "--format=%(refname:strip=2) %(objectname)",
      "refs/heads",
    );
    this.#tips = new Map(lines ? lines.split("\n").map((line) => line.split(" ")) : []);
  }

  get branches() {
    return [...this.#tips.keys()];
  }

  tip(branch) {
    return this.#tips.get(branch);
  }

  /** A new branch is cut from the default one. `from` rewrites the branch; null has no parent. */
  push(branch, files, { by = "alice", message = "Change files", from = undefined } = {}) {
    const parent = from === undefined ? (this.tip(branch) ?? this.tip(this.defaultBranch)) : from;
    const ref = `refs/heads/${branch}`;
    importCommit(this.folder, { ref, parent, files, by, message, timeMs: this.github.nowMs });
    this.refsMoved(by);
    return this.tip(branch);
  }

  deleteBranch(by, branch) {
    this.git("update-ref", "-d", `refs/heads/${branch}`);
    this.refsMoved(by);
  }

  /** A rule of the repository, by which GitHub refuses every push to the branch. */
  protect(branch) {
    appendFileSync(join(this.folder, "protected"), `refs/heads/${branch}\n`);
    const hook =
      '#!/bin/sh\n! grep -qxF "$1" protected || { echo "GH013: rule violations"; exit 1; }';
    writeFileSync(join(this.folder, "hooks", "update"), hook, { mode: 0o755 });
  }

  /** Undefined if there is no such file. */
  read(ref, path) {
    const output = git(this.folder, ["cat-file", "--batch"], `${ref}:${path}\n`);
    return /^\w+ blob /.test(output) ? output.slice(output.indexOf("\n") + 1, -1) : undefined;
  }

  /** Newest first. `range` is a branch, or such as `main..topic`. */
  log(range) {
    const output = this.git("log", "-z", "--format=%H%n%an%n%ae%n%ct%n%B", range, "--");
    return output
      .split("\0")
      .filter(Boolean)
      .map((entry) => {
        const [revision, author, email, seconds, ...message] = entry.split("\n");
        const date = new Date(seconds * 1000).toISOString().replace(".000", "");
        return { revision, author, email, date, message: message.join("\n").trim() };
      });
  }

  changedFiles(base, head) {
    const fields = this.git("diff", "-z", "--name-status", "-M", `${base}...${head}`).split("\0");
    const files = [];
    while (fields.length > 1) {
      const status = statuses[fields.shift()[0]];
      const renamed = status === "renamed" && { previous_filename: fields.shift() };
      files.push({ status, ...renamed, filename: fields.shift() });
    }
    return files;
  }

  /** Throws on a conflict. */
  mergeInto(base, head, message, squash) {
    const tree = this.git("merge-tree", "--write-tree", this.tip(base), head);
    const parents = ["-p", this.tip(base), ...(squash ? [] : ["-p", head])];
    const commit = this.git("commit-tree", tree, ...parents, "-m", message);
    this.git("update-ref", `refs/heads/${base}`, commit);
    return commit;
  }
}
