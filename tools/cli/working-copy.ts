import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import envPaths from "env-paths";
import { execa } from "execa";
import {
  type CommitsSuggestion,
  maxSuggestionBytes,
  type Prepared,
} from "../../schemas/suggestions.ts";
import { inert } from "../../services/runtime/markdown.ts";

// What the server had when it was last asked.
const baseRef = "refs/fleetlog/base";
const publishedRef = "refs/fleetlog/published";

const maxNamesShown = 20;

function folderOf(branch: string): string {
  const usual = join(envPaths("fleetlog", { suffix: "" }).data, "workspaces");
  const readable = branch
    .replace(/^.*\//, "")
    .replace(/[^\w-]/g, "_")
    .slice(0, 60);
  const name = `${readable}-${hash("sha256", branch).slice(0, 12)}`;
  return resolve(process.env.FLEETLOG_WORKSPACES || usual, name);
}

function named(items: string[]): string {
  const more = items.length > maxNamesShown ? ` and ${items.length - maxNamesShown} more` : "";
  return items.slice(0, maxNamesShown).join(", ") + more;
}

/** A private copy for one branch of one repository. It has no remote and no credential. */
export class WorkingCopy {
  readonly path: string;
  readonly #ref: string;
  readonly #bundle: string;

  constructor(
    readonly repository: string,
    readonly branch: string,
  ) {
    this.path = join(folderOf(branch), repository.toLowerCase().replace("/", "+"));
    this.#ref = `refs/heads/${branch}`;
    this.#bundle = join(this.path, ".git", "fleetlog.bundle");
  }

  /** The copy that `prepare` made. */
  static async find(branch: string, repository?: string): Promise<WorkingCopy> {
    const names = existsSync(folderOf(branch)) ? await readdir(folderOf(branch)) : [];
    const repositories = repository ? [repository] : names.map((name) => name.replace("+", "/"));
    const copies = repositories.map((name) => new WorkingCopy(name, branch));
    const [copy, another] = copies.filter((one) => one.#exists);
    if (another) throw new Error(`--repo: expected one of ${named(repositories)}`);
    if (copy) return copy;
    throw new Error(`there is no copy for ${branch}; run fleetlog suggest prepare first`);
  }

  get #exists(): boolean {
    return existsSync(join(this.path, ".git"));
  }

  async fill({ bundle, base_revision, revision }: Prepared, force: boolean): Promise<void> {
    await mkdir(this.path, { recursive: true, mode: 0o700 });
    if (force) {
      // The folder stays, since a shell may be in it.
      for (const name of await readdir(this.path))
        await rm(join(this.path, name), { recursive: true });
    }
    const isNew = !this.#exists;
    if (isNew) await this.#create();
    await writeFile(this.#bundle, bundle, "base64");
    await this.#git("bundle", "unbundle", this.#bundle).finally(() => rm(this.#bundle));
    if (!isNew) await this.#assertPublished(revision);
    await this.#git("checkout", "--quiet", "-B", this.branch, revision ?? base_revision, "--");
    await this.#git("update-ref", baseRef, base_revision);
    await this.published(revision);
  }

  /** Commits the tracked files that changed, and gives the commits that were never sent up. */
  async record(title?: string): Promise<Pick<CommitsSuggestion, "expected" | "commits">> {
    await this.#commitTracked(title);
    const expected = (await this.#revisionOf(publishedRef)) ?? null;
    const sent = ["--not", baseRef, ...(expected ? [expected] : []), "--"];
    const log = await this.#git(
      "log",
      "--no-show-signature",
      "-z",
      "--format=%H%B",
      "HEAD",
      ...sent,
    );
    const entries = log.split("\0").filter(Boolean);
    if (entries.length === 0 && expected) return { expected };
    if (entries.length === 0) throw new Error(`nothing has been changed in ${this.path}`);
    const active = entries.find((entry) => inert(entry.slice(40), "plain") !== entry.slice(40));
    if (active) {
      throw new Error(
        `the message of commit ${active.slice(0, 12)} would mention someone or close an issue; reword it`,
      );
    }
    const revisions = entries.map((entry) => entry.slice(0, 40));
    const base_revision = await this.#git("merge-base", "HEAD", baseRef);
    await this.#git("bundle", "create", "--quiet", this.#bundle, this.#ref, ...sent.slice(0, -1));
    try {
      if ((await stat(this.#bundle)).size > maxSuggestionBytes)
        throw new Error(`the change is over ${maxSuggestionBytes} bytes`);
      const bundle = await readFile(this.#bundle, "base64");
      return { expected, commits: { revisions, base_revision, bundle } };
    } finally {
      await rm(this.#bundle);
    }
  }

  async published(revision: string | null): Promise<void> {
    await this.#git("update-ref", ...(revision ? [publishedRef, revision] : ["-d", publishedRef]));
  }

  async #create(): Promise<void> {
    await this.#git("init", "--quiet", "--template=", "--object-format=sha1");
    // The user's own helpers and keys must not give it a way around the broker.
    await this.#git("config", "credential.helper", "");
    await this.#git("config", "protocol.allow", "never");
    for (const [key, usual] of [
      ["user.name", "fleetlog"],
      ["user.email", "fleetlog@localhost"],
    ] as const) {
      if (!(await this.#git("config", "--default=", key))) await this.#git("config", key, usual);
    }
  }

  async #assertPublished(tip: string | null): Promise<void> {
    const known = [baseRef, publishedRef, ...(tip ? [tip] : [])];
    const listing = ["rev-list", "--ignore-missing", "--abbrev-commit", "HEAD", this.#ref];
    const commits = await this.#git(...listing, "--not", ...known, "--");
    const work = [
      ...(await this.#changes()).map(({ path }) => path),
      ...commits.split("\n").flatMap((commit) => (commit ? `commit ${commit}` : [])),
    ];
    if (work.length === 0) return;
    throw new Error(
      `${this.path} holds work that was never sent up: ${named(work)}. Submit it, or discard it with --force`,
    );
  }

  async #commitTracked(title: string | undefined): Promise<void> {
    if ((await this.#git("branch", "--show-current")) !== this.branch)
      throw new Error(`${this.path} is not on ${this.branch}; switch back to it`);
    const changes = await this.#changes();
    const pathsIn = (states: RegExp) =>
      changes.filter(({ state }) => states.test(state)).map(({ path }) => path);
    const untracked = pathsIn(/\?/);
    const conflicts = pathsIn(/U|AA|DD/);
    if (untracked.length > 0)
      throw new Error(`untracked: ${named(untracked)}. Stage each by name, or remove it`);
    if (conflicts.length > 0) throw new Error(`in conflict: ${named(conflicts)}`);
    if (changes.length === 0) return;
    if (!title) throw new Error("there are changes to commit, so --title is needed");
    await this.#git("commit", "--quiet", "--all", `--message=${inert(title, "plain")}`);
  }

  async #changes(): Promise<{ state: string; path: string }[]> {
    const flags = ["--porcelain", "-z", "--no-renames", "--untracked-files=all"];
    const entries = (await this.#git("status", ...flags)).split("\0").filter(Boolean);
    return entries.map((entry) => ({ state: entry.slice(0, 2), path: entry.slice(3) }));
  }

  #revisionOf(ref: string): Promise<string | undefined> {
    return this.#git("for-each-ref", "--format=%(objectname)", ref).then((id) => id || undefined);
  }

  async #git(...words: string[]): Promise<string> {
    // These would point git at the repository that the command was run from.
    const elsewhere = /^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|NAMESPACE)$/;
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([name]) => !elsewhere.test(name)),
    );
    const options = {
      cwd: this.path,
      env,
      extendEnv: false,
      stdin: "ignore",
      reject: false,
    } as const;
    const { failed, stdout, stderr, shortMessage } = await execa("git", words, options);
    if (failed) throw new Error(`git ${words[0]}: ${stderr || shortMessage}`);
    return stdout;
  }
}
