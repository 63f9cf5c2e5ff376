import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "../client/client.ts";
import { stopLeftover } from "../dev/daemon.ts";
import type { DevFile } from "../dev/dev-file.ts";
import { Launched } from "../dev/launch.ts";
import { Http1Connection } from "./http1.ts";

export const benchClass = {
  apiVersion: "kslate.dev/v1alpha1",
  kind: "SharedContext",
  metadata: { name: "bench" },
  spec: {
    fields: { value: { type: "string" }, notes: { type: "append" } },
    roles: { writer: { identities: ["apikey:detector"], read: ["*"], write: ["*"] } },
    ttl: { after: "168h" },
  },
};

/** A function that makes requests, and insists on a 200. */
export function callerOn(connection: Http1Connection, token: string | undefined) {
  const usual = `authorization: Bearer ${token}\r\n`;
  return async (path: string, body?: string, headers = usual) => {
    const typed = body ? `${headers}content-type: application/json\r\n` : headers;
    const answer = await connection.send(body ? "POST" : "GET", path, typed, body);
    if (answer.status !== 200) throw new Error(`${path}: ${answer.status} ${answer.body}`);
    return answer.body;
  };
}

/** Seconds until the read models have caught up. */
export async function secondsToSettle(admin: Client): Promise<number> {
  const startMs = performance.now();
  await admin.sql("select 1");
  return (performance.now() - startMs) / 1000;
}

/** What is measured: `fleetlog dev` as a user starts it, in a folder of its own. */
export class Subject {
  readonly #connections: Http1Connection[] = [];

  private constructor(
    readonly folder: string,
    public process: Launched,
    public dev: DevFile,
  ) {}

  static async use<T>(
    work: (subject: Subject) => Promise<T>,
    flags: string[] = [],
    env: NodeJS.ProcessEnv = {},
  ): Promise<T> {
    const folder = await mkdtemp(join(tmpdir(), "fleetlog-bench-"));
    const launched = launch(folder, flags, env);
    let subject: Subject | undefined;
    try {
      subject = new Subject(folder, launched, await launched.devFile(folder));
      await subject.admin.applyClass(benchClass);
      return await work(subject);
    } finally {
      subject?.disconnect();
      await (subject?.process ?? launched).stop();
      for (const name of ["nats", "postgres"]) await stopLeftover(folder, name);
      await rm(folder, { recursive: true });
    }
  }

  get admin(): Client {
    return new Client(this.dev.url, { token: this.dev.keys.admin });
  }

  /** Each has a connection of its own. */
  async callers(count: number, url = this.dev.url) {
    const opened = await Promise.all(
      Array.from({ length: count }, () => Http1Connection.open(url)),
    );
    this.#connections.push(...opened);
    return opened.map((connection) => callerOn(connection, this.dev.keys.detector));
  }

  disconnect(): void {
    for (const connection of this.#connections.splice(0)) connection.close();
  }

  settle(): Promise<number> {
    return secondsToSettle(this.admin);
  }

  /** Seconds from starting the command again until it is ready. */
  async restart(signal: NodeJS.Signals): Promise<number> {
    this.disconnect();
    await this.process.stop(signal);
    const startMs = performance.now();
    this.process = launch(this.folder);
    this.dev = await this.process.devFile(this.folder);
    return (performance.now() - startMs) / 1000;
  }

  /** The most that the fleetlog process has had resident. Linux only. */
  async peakMiB(): Promise<number> {
    const status = await readFile(`/proc/${this.dev.pid}/status`, "utf8").catch(() => "");
    return Math.round(Number(/VmHWM:\s+(\d+)/.exec(status)?.[1]) / 1024);
  }
}

function launch(folder: string, flags: string[] = [], env: NodeJS.ProcessEnv = {}): Launched {
  return new Launched(["dev", "--data", folder, "--port", "0", ...flags], { env });
}
