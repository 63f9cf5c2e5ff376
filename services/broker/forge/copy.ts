import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { FleetlogError, hasCode } from "../../../schemas/errors.ts";
import { maxCloneBytes } from "../../../schemas/vcs.ts";
import { Git } from "./git.ts";

const measureEveryMs = 250;

export interface Remote {
  url: string;
  token(): Promise<string>;
  /** GitHub refused the token. */
  forget(): void;
}

export type Tips = Map<string, string>;

/** How a push ended. `refused` has the words of the repository's rule. */
export type Pushed = "done" | "moved" | { refused: string };

export function cloneTooLarge(): FleetlogError {
  return new FleetlogError(
    "CLONE_TOO_LARGE",
    `the repository is over ${maxCloneBytes / 2 ** 20} MiB`,
  );
}

/** The broker's copy of a repository. It holds only what GitHub has, and no credential. */
export class Copy {
  readonly git: Git;

  constructor(
    folder: string,
    private readonly remote: Remote,
    private readonly signal: AbortSignal,
  ) {
    this.git = new Git(folder, signal);
  }

  /** Brings every branch up to date. */
  async fetchBranches(): Promise<Tips> {
    const failure = await this.#fetch("+refs/heads/*:refs/heads/*");
    if (failure) throw failure;
    return tipsIn(await this.git.text(["for-each-ref", "--format=%(objectname)\t%(refname)"]));
  }

  /** Whether GitHub has the commit, which may be on no branch any more. */
  async fetchCommit(revision: string): Promise<boolean> {
    const has = () => this.git.succeeds("cat-file", "-e", `${revision}^{commit}`);
    if (await has()) return true;
    const failure = await this.#fetch(revision);
    if (failure && !/not our ref|unadvertised object/.test(failure.message)) throw failure;
    return has();
  }

  /** Asks GitHub, and fetches nothing. */
  async tips(...branches: string[]): Promise<Tips> {
    const refs = branches.map((branch) => `refs/heads/${branch}`);
    const { output, failure } = await this.#talk(this.git, ["ls-remote", "--heads"], refs);
    if (failure) throw failure;
    return tipsIn(output.toString());
  }

  /** Throws unless the token may push. It changes nothing. */
  async tryPush(branch: string): Promise<void> {
    const { failure } = await this.#talk(
      this.git,
      ["push", "--dry-run"],
      [`:refs/heads/${branch}`],
    );
    if (failure) throw failure;
  }

  /** A repository for objects that GitHub has not accepted yet. */
  async withDraft<T>(work: (draft: Git) => Promise<T>): Promise<T> {
    const folder = join(this.git.folder, "draft");
    try {
      return await work(await new Git(folder, this.signal).create(this.git));
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Moves a branch only if it is still at `from`. Undefined stands for no branch. */
  async push(source: Git, branch: string, from?: string, to?: string): Promise<Pushed> {
    const ref = `refs/heads/${branch}`;
    const command = ["push", "--porcelain", `--force-with-lease=${ref}:${from ?? ""}`];
    const { output, failure } = await this.#talk(source, command, [`${to ?? ""}:${ref}`]);
    if (!failure) return "done";
    // Only the reply may have been lost.
    const tip = (await this.tips(branch)).get(branch);
    if (tip === to) return "done";
    if (tip !== from) return "moved";
    const [, refusal] = /\[remote rejected\] (.*)/.exec(output.toString()) ?? [];
    if (refusal) return { refused: `${refusal} ${failure.message}` };
    throw failure;
  }

  async #fetch(refspec: string): Promise<FleetlogError | undefined> {
    const tooLarge = new AbortController();
    const signal = AbortSignal.any([this.signal, tooLarge.signal]);
    const measure = async () => {
      if ((await this.#packedBytes()) > maxCloneBytes) tooLarge.abort(cloneTooLarge());
    };
    using _timer = setInterval(measure, measureEveryMs);
    const command = ["fetch", "--quiet", "--keep", "--prune", "--no-tags", "--update-head-ok"];
    const { failure } = await this.#talk(this.git, command, [refspec], signal);
    await measure();
    signal.throwIfAborted();
    return failure;
  }

  async #packedBytes(): Promise<number> {
    const folder = join(this.git.folder, "objects", "pack");
    // Git renames its files as it goes.
    const sizeOf = (name: string) =>
      stat(join(folder, name)).then(
        ({ size }) => size,
        () => 0,
      );
    const sizes = await Promise.all((await readdir(folder).catch(() => [])).map(sizeOf));
    return sizes.reduce((sum, size) => sum + size, 0);
  }

  async #talk(git: Git, command: string[], refs: string[], signal = this.signal) {
    const { url, token, forget } = this.remote;
    const attempt = async () =>
      git.attempt([...command, "--", url, ...refs], { token: await token(), signal });
    const result = await attempt();
    if (!hasCode(result.failure, "FORGE_UNAUTHENTICATED")) return result;
    forget();
    return attempt();
  }
}

function tipsIn(listing: string): Tips {
  const lines = listing.matchAll(/^(\w+)\trefs\/heads\/(.+)$/gm);
  return new Map([...lines].map(([, revision = "", branch = ""]) => [branch, revision]));
}
