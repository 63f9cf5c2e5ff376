import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { tsImport } from "tsx/esm/api";
import { packagePath } from "../../services/runtime/package.ts";
import { runExecutor } from "../client/executor.ts";
import { fleetlogScript } from "../dev/launch.ts";
import { percentile } from "./load.ts";
import { Subject } from "./subject.ts";

const requests = 40;
const rounds = 3;
const sizes = { "acme/small": 20, "acme/large": 10_000 };

/** As much of the tests' stand-in for GitHub as is used here. */
interface Github {
  env: Record<string, string>;
  sendWebhooksTo(url: string, secret: string): void;
  repository(name: string): {
    comment(by: string, number: number, body: string): unknown;
    thread(number: number): { comments: unknown[] };
  };
}

/** Files of 4 KB that compress about as manifests do. */
function filesOf(count: number): Record<string, string> {
  const text = () => `${randomBytes(600).toString("hex")}\n${"replicas: 1\n".repeat(230)}`;
  return Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`apps/${index % 100}/${index}.yaml`, text()]),
  );
}

async function timed(samples: number[], work: () => Promise<unknown>): Promise<void> {
  const startMs = performance.now();
  await work();
  samples.push(performance.now() - startMs);
}

const ms = (samples: number[], share = 0.5) => `${Math.round(percentile(samples, share))} ms`;

/** Whole commands, each round on a new branch and so in a new copy. */
async function suggestions({ folder }: Subject, repository: string, files: number): Promise<void> {
  const env = { FLEETLOG_DATA: folder, FLEETLOG_WORKSPACES: join(folder, "workspaces") };
  const times = { prepare: [], submit: [] };
  for (let round = 0; round < rounds; round++) {
    const topic = ["--repo", repository, "--branch", `platform-agent/bench-${round}`];
    const suggest = (...words: string[]) =>
      execa(process.execPath, [fleetlogScript, "suggest", ...words, ...topic], { env });
    let workspace = "";
    await timed(times.prepare, async () => {
      ({ workspace } = JSON.parse((await suggest("prepare")).stdout));
    });
    await writeFile(join(workspace, "apps/0/0.yaml"), "replicas: 2\n");
    await timed(times.submit, () => suggest("submit", "--title", "fix: two replicas"));
  }
  const first = `the first ${ms(times.prepare.slice(0, 1))}`;
  console.log(
    `  ${files} files: prepare ${ms(times.prepare)} (${first}), submit ${ms(times.submit)}`,
  );
}

async function reviews({ dev }: Subject, github: Github): Promise<void> {
  const starts = new EventEmitter();
  const stop = new AbortController();
  const handle = () => String(starts.emit("start"));
  const running = runExecutor(handle, { natsUrl: dev.natsUrl, name: "bench", signal: stop.signal });
  const repository = github.repository("acme/small");
  const samples: number[] = [];
  github.sendWebhooksTo(dev.url, dev.webhookSecret);
  try {
    for (let sent = 1; sent <= requests; sent++) {
      const signal = AbortSignal.timeout(20_000);
      await timed(samples, () => {
        repository.comment("alice", 1, "/agent why two?");
        return once(starts, "start", { signal });
      });
      while (repository.thread(1).comments.length < 2 * sent) await sleep(20, null, { signal });
    }
  } finally {
    stop.abort();
    await running;
  }
  console.log(`From a reviewer's webhook to the executor's start, ${requests} times`);
  console.log(`  p50 ${ms(samples)}, slowest ${ms(samples, 1)}`);
}

export async function gitopsBench(): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "fleetlog-bench-"));
  const undo: (() => Promise<unknown>)[] = [() => rm(folder, { recursive: true })];
  try {
    const standIn = pathToFileURL(packagePath("test", "support", "github", "index.ts")).href;
    const github: Github = await (await tsImport(standIn, import.meta.url)).startGithub(
      (step: () => Promise<unknown>) => undo.push(step),
      Object.fromEntries(Object.entries(sizes).map(([name, count]) => [name, filesOf(count)])),
    );
    const chat = join(folder, "chat.yaml");
    await writeFile(chat, "executor: {bus: bench}\n");
    const measure = async (subject: Subject) => {
      console.log("fleetlog suggest, on a stand-in for GitHub with no delay and no pacing");
      for (const [name, count] of Object.entries(sizes)) await suggestions(subject, name, count);
      await reviews(subject, github);
    };
    await Subject.use(measure, ["--chat", chat], { ...github.env, PR_AGENT_MAX_PER_TICK: "1000" });
  } finally {
    for (const step of undo) await step();
  }
}
