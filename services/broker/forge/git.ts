import { mkdir, writeFile } from "node:fs/promises";
import { devNull } from "node:os";
import { join } from "node:path";
import { maxBundleBytes } from "../../../schemas/vcs.ts";
import { runForBytes } from "../child.ts";
import { bundleTooLarge, gitFailure, reasonIn } from "./failures.ts";

const commandMs = 240_000;

const inherited = /^(PATH|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|GIT_SSL_CA(INFO|PATH))$/i;

const settings = {
  "core.hooksPath": devNull,
  "core.bigFileThreshold": "8m",
  "core.deltaBaseCacheLimit": "32m",
  "pack.threads": "1",
  "pack.windowMemory": "32m",
  "gc.auto": "0",
  "maintenance.auto": "false",
  "http.followRedirects": "false",
  "http.lowSpeedLimit": "1",
  "http.lowSpeedTime": "60",
};

export interface GitOptions {
  input?: string;
  /** Given only to a command that talks to GitHub. It travels in the child's environment. */
  token?: string;
  signal?: AbortSignal;
}

/** A bare repository, run with none of the machine's or the user's configuration. */
export class Git {
  constructor(
    readonly folder: string,
    private readonly signal: AbortSignal,
  ) {}

  /** With `borrowed`, it reads that repository's objects but adds none to them. */
  async create(borrowed?: Git): Promise<this> {
    await mkdir(join(this.folder, "objects", "info"), { recursive: true });
    await mkdir(join(this.folder, "refs"));
    await writeFile(join(this.folder, "HEAD"), "ref: refs/heads/main\n");
    const alternates = join(this.folder, "objects", "info", "alternates");
    if (borrowed) await writeFile(alternates, join(borrowed.folder, "objects"));
    return this;
  }

  /** Gives the output, and the failure if there was one. */
  async attempt(args: string[], { input, token, signal = this.signal }: GitOptions = {}) {
    const env = environmentOf(this.folder, token && btoa(`x-access-token:${token}`));
    const launch = { file: "git", args, cwd: this.folder, env, input, timeoutMs: commandMs };
    const ran = await runForBytes(launch, maxBundleBytes, signal);
    if (ran.truncated) throw bundleTooLarge();
    const said = ran.timedOut ? "it timed out" : ran.stderr.toString();
    const failure =
      ran.exitCode === 0 ? undefined : gitFailure(`${args[0]}`, reasonIn(said, token));
    return { output: ran.stdout, failure };
  }

  async bytes(args: string[], options?: GitOptions): Promise<Buffer> {
    const { output, failure } = await this.attempt(args, options);
    if (failure) throw failure;
    return output;
  }

  async text(args: string[], options?: GitOptions): Promise<string> {
    return (await this.bytes(args, options)).toString().trim();
  }

  async succeeds(...args: string[]): Promise<boolean> {
    return !(await this.attempt(args)).failure;
  }

  /** False too if either is unknown. */
  async isAncestor(ancestor: string, revision: string): Promise<boolean> {
    return (
      ancestor === revision || this.succeeds("merge-base", "--is-ancestor", ancestor, revision)
    );
  }

  async files(revision: string): Promise<TreeEntry[]> {
    const listing = await this.bytes(["ls-tree", "-r", "-l", "-z", revision]);
    return listing
      .toString()
      .split("\0")
      .slice(0, -1)
      .map((line) => {
        const tab = line.indexOf("\t");
        const [mode = "", , id = "", size] = line.slice(0, tab).split(/ +/);
        return { mode, id, bytes: Number(size) || 0, path: line.slice(tab + 1) };
      });
  }
}

export interface TreeEntry {
  mode: string;
  id: string;
  bytes: number;
  path: string;
}

/** Neither a symbolic link nor a submodule. */
export function isRegular({ mode }: TreeEntry): boolean {
  return mode.startsWith("100");
}

function environmentOf(folder: string, basic?: string): NodeJS.ProcessEnv {
  const credential = basic && { "http.extraHeader": `Authorization: Basic ${basic}` };
  const config = Object.entries({ ...settings, ...credential });
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => inherited.test(name))),
    ...Object.fromEntries(
      config.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
    GIT_CONFIG_COUNT: `${config.length}`,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CONFIG_GLOBAL: devNull,
    GIT_ALLOW_PROTOCOL: basic ? "http:https" : "file",
    GIT_TERMINAL_PROMPT: "0",
    GIT_DIR: folder,
    // Or curl would read the user's .netrc.
    HOME: folder,
    LC_ALL: "C",
  };
}
