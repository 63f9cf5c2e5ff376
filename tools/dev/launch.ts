import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { packagePath } from "../../services/runtime/package.ts";
import { type DevFile, devFilePath } from "./dev-file.ts";

export const fleetlogScript = packagePath("dist", "tools", "cli", "fleetlog.js");

/** A `fleetlog` in a process of its own, as the benchmarks and tests run it. */
export class Launched {
  readonly child: ChildProcess;
  readonly exited: Promise<number | null>;
  output = "";

  constructor(
    words: string[],
    options: { env?: NodeJS.ProcessEnv; cwd?: string; script?: string } = {},
  ) {
    const { script = fleetlogScript, cwd } = options;
    const outside = Object.entries(process.env).filter(
      ([name]) => !/^(FLEETLOG_(?!CACHE)|NATS_URL|DATABASE_URL)/.test(name),
    );
    const env = { ...Object.fromEntries(outside), ...options.env };
    this.child = spawn(process.execPath, [script, ...words], {
      cwd,
      env,
      stdio: ["ignore", "pipe", "pipe"],
    });
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text) => {
        this.output += text;
      });
    }
    this.exited = once(this.child, "close").then(([code]) => code);
  }

  /** Polls until `look` finds something, unless the process ends first. */
  async until<T>(look: () => T | undefined | Promise<T | undefined>): Promise<T> {
    for (;;) {
      const ended = this.child.exitCode !== null || this.child.signalCode !== null;
      const found = await look();
      if (found) return found;
      if (ended) throw new Error(`fleetlog ended early:\n${this.output}`);
      await sleep(10);
    }
  }

  devFile(folder: string): Promise<DevFile> {
    return this.until(async () => {
      const file: DevFile = await readFile(devFilePath(folder), "utf8").then(
        JSON.parse,
        () => ({}),
      );
      return file.pid === this.child.pid ? file : undefined;
    });
  }

  /** The URL of a `serve`, once it listens. */
  listening(): Promise<string> {
    return this.until(() => /"url":"([^"]+)"/.exec(this.output)?.[1]);
  }

  /** The URL of a `serve`, once it is ready. */
  async ready(): Promise<string> {
    const url = await this.listening();
    return this.until(async () => ((await fetch(`${url}/readyz`)).ok ? url : undefined));
  }

  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }
}
