import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import type { StreamName } from "../../schemas/envelope.ts";
import { Appender, inspectStore, type Log, streams, subjectOf } from "../../streams/index.ts";
import type { Cluster } from "../dev/cluster.ts";
import type { Dice } from "./dice.ts";
import { childrenOf, cutPostgresClients, natsClients, survivorsOf } from "./servers.ts";

/** What a quota leaves to be filled, beside the reserve that writers keep. */
const headroomBytes = 4 * 1024 * 1024;

interface Scene {
  cluster: Cluster;
  log: Log;
  dice: Dice;
}

/** A fault in force. */
export interface Struck {
  target: string;
  heal(): unknown;
}

export function patiently<T>(work: () => Promise<T>, maxRetryTime = 90_000): Promise<T> {
  const options = { retries: Number.POSITIVE_INFINITY, minTimeout: 250, factor: 1, maxRetryTime };
  return pRetry(work, options);
}

function signalAll(pids: (number | undefined)[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      if (pid) process.kill(pid, signal);
    } catch {
      // A backend that had just ended.
    }
  }
}

function paused(target: string, pids: (number | undefined)[]): Struck {
  signalAll(pids, "SIGSTOP");
  return { target, heal: () => signalAll(pids, "SIGCONT") };
}

/** The server is stopped first, so that it neither starts nor reaps a backend meanwhile. */
async function postgresProcesses({ postgres: { daemon } }: Cluster): Promise<number[]> {
  signalAll([daemon.pid], "SIGSTOP");
  return daemon.pid ? [...(await childrenOf(daemon.pid)), daemon.pid] : [];
}

async function leaderOf({ cluster, log, dice }: Scene) {
  const stream = dice.pick(["RECORDS", "RECORDS", "DECISIONS"]);
  const { leader } = await patiently(() => inspectStore(log, stream));
  const node = cluster.nats.nodes.find(({ name }) => name === leader);
  return { ...(node ?? dice.pick(cluster.nats.nodes)), target: `the leader of ${stream}` };
}

async function fill(log: Log, stream: StreamName): Promise<Struck> {
  const setQuota = (bytes: () => Promise<number>) =>
    patiently(async () =>
      log.session.manager.streams.update(stream, { max_bytes: Math.ceil(await bytes()) }),
    );
  await setQuota(async () => (await inspectStore(log, stream)).bytes * 1.04 + headroomBytes);
  // Until every writer has seen the quota.
  await sleep(1500);
  const appender = new Appender(log, stream);
  const ballast = { source: "chaos", type: "chaos.ballast.v1", actor: "chaos" };
  for (let bytes = headroomBytes / 16; bytes > 100;) {
    await appender
      .append(subjectOf(stream, "ballast"), {
        ...ballast,
        id: randomUUID(),
        data: "x".repeat(bytes),
      })
      .catch(() => {
        bytes /= 4;
      });
  }
  return { target: stream, heal: () => setQuota(async () => streams[stream].quotaBytes) };
}

/** They reach only the processes of the cluster that this run started. */
export const faults: Record<string, (scene: Scene) => Promise<Struck>> = {
  async "kill a service"({ cluster, dice }) {
    const survivors = survivorsOf(cluster);
    const replica = dice.pick(cluster.replicas.filter((one) => !survivors.includes(one)));
    await replica.kill();
    return { target: replica.service, heal: () => replica.start() };
  },
  async "pause a service"({ cluster, dice }) {
    const { service, process } = dice.pick(cluster.replicas);
    return paused(service, [process?.child.pid]);
  },
  async "kill a NATS node"(scene) {
    const { daemon, target } = await leaderOf(scene);
    await daemon.stop("SIGKILL");
    return { target, heal: () => daemon.start() };
  },
  async "kill every NATS node"({ cluster: { nats } }) {
    await Promise.all(nats.nodes.map(({ daemon }) => daemon.stop("SIGKILL")));
    return { target: "", heal: () => Promise.all(nats.nodes.map(({ daemon }) => daemon.start())) };
  },
  async "pause a NATS node"(scene) {
    const { daemon, target } = await leaderOf(scene);
    return paused(target, [daemon.pid]);
  },
  async "kill Postgres"({ cluster }) {
    signalAll(await postgresProcesses(cluster), "SIGKILL");
    await cluster.postgres.daemon.stop("SIGKILL");
    return { target: "", heal: () => cluster.postgres.daemon.start() };
  },
  "pause Postgres": async ({ cluster }) => paused("", await postgresProcesses(cluster)),
  async "cut connections"({ cluster }) {
    const cut = await Promise.all([
      cutPostgresClients(cluster),
      ...natsClients(cluster, { cut: true }),
    ]);
    return { target: `${cut.reduce((sum, count) => sum + count)} of them`, heal() {} };
  },
  "fill a stream": ({ log, dice }) =>
    fill(log, dice.pick(["RECORDS", "DECISIONS", "CHAT", "GITHUB"] as const)),
};
