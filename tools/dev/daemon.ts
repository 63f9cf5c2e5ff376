import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tryLock } from "fs-native-extensions";
import pRetry, { AbortError } from "p-retry";

const stopTimeoutMs = 20_000;
const startTimeoutMs = 120_000;
const restartPauseMs = 2000;

export interface DaemonSpec {
  name: string;
  /** Where its lock, pid and log files go. */
  folder: string;
  command: string;
  args: string[];
  options?: SpawnOptions;
  /** A folder that the process gets as descriptor 3. */
  passFolder?: string;
  /** Runs once no earlier copy is left. */
  prepare?(): Promise<void>;
  /** Resolves when the server answers. */
  probe(): Promise<void>;
  /** If given, a server that exits by itself is reported here and started again. */
  onCrash?(message: string): void;
}

/** A server that belongs to this process, and does not outlive it. */
export class Daemon {
  #child: ChildProcess | undefined;
  #exited = Promise.resolve();
  #wanted = false;

  constructor(private readonly spec: DaemonSpec) {}

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  async start(): Promise<void> {
    this.#wanted = true;
    try {
      await this.#launch();
    } catch (error) {
      await this.stop();
      throw error;
    }
    void this.#supervise();
  }

  async stop(signal: NodeJS.Signals = "SIGINT"): Promise<void> {
    this.#wanted = false;
    const child = this.#child;
    child?.kill(signal);
    child?.kill("SIGCONT");
    const timer = setTimeout(() => child?.kill("SIGKILL"), stopTimeoutMs);
    await this.#exited;
    clearTimeout(timer);
  }

  #path(ending: string): string {
    return join(this.spec.folder, `${this.spec.name}.${ending}`);
  }

  async #supervise(): Promise<void> {
    const { name, onCrash } = this.spec;
    while (onCrash) {
      await this.#exited;
      if (!this.#wanted) return;
      onCrash(`${name} exited, and will be started again; see ${this.#path("log")}`);
      await sleep(restartPauseMs);
      await this.#launch().catch((error) => onCrash(error.message));
    }
  }

  async #launch(): Promise<void> {
    const lock = await takeOver(this.spec.folder, this.spec.name);
    try {
      await this.spec.prepare?.();
      if (!this.#wanted) return;
      this.#spawn(lock);
    } finally {
      closeSync(lock);
    }
    const probe = () => {
      if (this.#child) return this.spec.probe();
      const lastLines = readFileSync(this.#path("log"), "utf8").trim().split("\n").slice(-5);
      throw new AbortError(`${this.spec.name} did not start:\n${lastLines.join("\n")}`);
    };
    await pRetry(probe, {
      retries: 10_000,
      minTimeout: 20,
      factor: 1,
      maxRetryTime: startTimeoutMs,
    });
  }

  #spawn(lock: number): void {
    const { command, args, options, passFolder } = this.spec;
    const log = openSync(this.#path("log"), "a", 0o600);
    const passed = passFolder === undefined ? [] : [openSync(passFolder, "r")];
    // In a group of its own, so that Ctrl-C reaches only us, and we stop things in order.
    const child = spawn(command, args, {
      ...options,
      detached: true,
      stdio: ["ignore", log, log, ...passed, lock],
    });
    for (const descriptor of [log, ...passed]) closeSync(descriptor);
    writeFileSync(this.#path("pid"), `${child.pid}\n`);
    // If we are killed, the guard's input closes without a line, and it stops the server.
    const guard = spawn("/bin/sh", ["-c", 'read -r line || kill -INT "$0"', String(child.pid)], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    guard.stdin.on("error", () => {});
    this.#child = child;
    this.#exited = new Promise((resolve) => {
      const gone = () => {
        this.#child = undefined;
        guard.stdin.end("\n");
        resolve();
      };
      child.once("exit", gone).once("error", gone);
    });
  }
}

/**
 * A server inherits a file lock, which is therefore held exactly as long as it lives. While it is
 * held, the pid file names a process of ours, and not a stranger with a reused number.
 */
async function takeOver(folder: string, name: string): Promise<number> {
  const path = join(folder, name);
  const lock = openSync(`${path}.lock`, "a+", 0o600);
  const startMs = Date.now();
  const send = (...signals: NodeJS.Signals[]) => {
    try {
      const pid = Number(readFileSync(`${path}.pid`, "utf8"));
      if (pid > 1) for (const signal of signals) process.kill(pid, signal);
    } catch {
      // It has gone, and its children are following.
    }
  };
  for (let tries = 0; !tryLock(lock); tries++) {
    const waitedMs = Date.now() - startMs;
    if (waitedMs > 2 * stopTimeoutMs) {
      closeSync(lock);
      throw new Error(`an earlier ${name} still holds ${path}.lock; stop it`);
    }
    if (tries === 0) send("SIGINT", "SIGCONT");
    if (waitedMs > stopTimeoutMs) send("SIGKILL");
    await sleep(25);
  }
  return lock;
}

/** Stops a server that a killed run left behind, if there is one. */
export async function stopLeftover(folder: string, name: string): Promise<void> {
  closeSync(await takeOver(folder, name));
}
