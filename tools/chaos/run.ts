import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { inspectStore, Log, storeNames } from "../../streams/index.ts";
import { Client } from "../client/index.ts";
import { type Cluster, startCluster } from "../dev/cluster.ts";
import { ChatSpace } from "./chat-space.ts";
import { checkFlat, type Sample } from "./check-outcomes.ts";
import { Dice } from "./dice.ts";
import { faults, patiently } from "./faults.ts";
import type { Violation } from "./history.ts";
import { Load, urlsOf } from "./load.ts";
import { type Episode, report } from "./report.ts";
import { sample } from "./servers.ts";
import { checkCopies, judge } from "./verdict.ts";

const services = ["records", "gateway", "github", "projector", "forensics"] as const;
/** From less than every time-out to more than a lease, and than NATS's patience with a client. */
const faultMs = [500, 12_000] as const;
const calmMs = 2000;

export interface Plan {
  seconds: number;
  seed: string;
  faults: string[];
  /** For the servers' data, and afterwards the history and the logs. */
  folder: string;
  /** Ends the faults early. What was recorded is still checked. */
  signal: AbortSignal;
  say(text: string): void;
}

export async function runChaos(plan: Plan): Promise<Violation[]> {
  const { folder, say } = plan;
  await using undo = new AsyncDisposableStack();
  const chat = new ChatSpace();
  undo.defer(() => chat.close());
  const NODE_OPTIONS = `--expose-gc --import=${new URL("live-heap.js", import.meta.url)}`;
  const env = { ...(await chat.listen(folder)), NODE_OPTIONS };
  const cluster = await startCluster({ folder, say, services, env });
  undo.defer(cluster.stop);
  const options = { url: cluster.nats.url, replicas: 3, streams: {}, guest: true };
  const log = new Log(options, pino({ level: "silent" }));
  undo.defer(() => log.close());
  const clientsOf = (...names: string[]) =>
    urlsOf(cluster, ...names).map((url) => new Client(url, { token: cluster.adminKey }));
  const [admin] = clientsOf("forensics") as [Client];
  const load = new Load(cluster, chat, plan.seed);
  undo.defer(() => load.stop().then(() => keepEvidence(folder, cluster, load)));
  await load.start(admin);
  const { episodes, samples, found } = await torment(plan, cluster, log, load);
  await load.stopSending();
  const verdict = await judge(load, admin, clientsOf("records", "gateway")).catch((error) => [
    { rule: "it can be read afterwards", detail: error.message },
  ]);
  found.push(...verdict, ...(await checkCopies(cluster)), ...checkFlat(samples));
  say(`\n${report(load, episodes, samples, found)}`);
  return found;
}

/** One fault at a time, and each kind once before any comes again. */
async function torment(plan: Plan, cluster: Cluster, log: Log, load: Load) {
  const dice = new Dice(plan.seed);
  const [episodes, samples, found]: [Episode[], Sample[], Violation[]] = [[], [], []];
  const firstMs = performance.now();
  const goesOn = () => !plan.signal.aborted && performance.now() - firstMs < plan.seconds * 1000;
  const recover = async () => {
    const sinceMs = performance.now();
    await sleep(calmMs);
    await patiently(() => assertWhole(cluster, log, load, sinceMs));
    samples.push(...(await patiently(() => sample(cluster, log))));
  };
  await recover();
  for (const round: string[] = []; goesOn() && found.length === 0;) {
    if (round.length === 0) round.push(...dice.shuffled(plan.faults));
    const [fault = "", startMs] = [round.pop(), performance.now()];
    const forMs = dice.between(...faultMs);
    const struck = await faults[fault]?.({ cluster, log, dice });
    const clock = `${((startMs - firstMs) / 1000).toFixed(0).padStart(4)} s`;
    plan.say(`${clock}  ${fault}, for ${(forMs / 1000).toFixed(1)} s  ${struck?.target}`.trimEnd());
    await sleep(forMs);
    await struck?.heal();
    await recover().catch((error) => found.push({ rule: "it recovers", detail: error.message }));
    episodes.push({ fault, startMs, endMs: performance.now() });
  }
  return { episodes, samples, found };
}

async function assertWhole(cluster: Cluster, log: Log, load: Load, sinceMs: number) {
  for (const { service, url } of cluster.replicas) {
    const answer = await fetch(`${url}/readyz`, { signal: AbortSignal.timeout(5000) }).then(
      async (response) => ({ ok: response.ok, text: await response.text() }),
      (error) => ({ ok: false, text: error.message }),
    );
    if (!answer.ok) throw new Error(`${service} at ${url} is not ready: ${answer.text}`);
  }
  for (const name of storeNames) {
    const { behind } = await inspectStore(log, name);
    if (behind.length > 0) throw new Error(`${name} is behind on ${behind.join(", ")}`);
  }
  const written = load.operations.findLast(({ op, outcome }) => op === "set" && outcome === "ok");
  if ((written?.startMs ?? 0) < sinceMs) throw new Error("no write is accepted");
}

async function keepEvidence(folder: string, { replicas }: Cluster, { operations }: Load) {
  const lines = operations.map((operation) => `${JSON.stringify(operation)}\n`);
  await writeFile(join(folder, "history.jsonl"), lines);
  for (const [index, { service, process }] of replicas.entries())
    await writeFile(join(folder, `${service}-${index % 2}.log`), process?.output ?? "");
}
