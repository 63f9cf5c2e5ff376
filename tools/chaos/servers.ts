import { readdir, readFile } from "node:fs/promises";
import pg from "pg";
import { connectTo } from "../../streams/connection.ts";
import { type Log, storeNames } from "../../streams/index.ts";
import type { Cluster } from "../dev/cluster.ts";
import type { Sample } from "./check-outcomes.ts";

const otherBackends =
  "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";

export async function childrenOf(pid: number): Promise<number[]> {
  const listed = await readFile(`/proc/${pid}/task/${pid}/children`, "utf8");
  return listed.split(" ").filter(Boolean).map(Number);
}

async function queried({ postgres }: Cluster, query: string): Promise<number> {
  const client = new pg.Client(postgres.url).on("error", () => {});
  await client.connect();
  return (await client.query(query).finally(() => client.end())).rowCount ?? 0;
}

export function cutPostgresClients(cluster: Cluster): Promise<number> {
  return queried(cluster, `SELECT pg_terminate_backend(pid) ${otherBackends}`);
}

/** Counts each node's clients, and with `cut` has it drop them. */
export function natsClients({ nats }: Cluster, { cut = false } = {}): Promise<number>[] {
  return nats.systemUrl.split(",").map((url) => clientsOfNode(url, cut));
}

async function clientsOfNode(systemUrl: string, cut: boolean): Promise<number> {
  const system = await connectTo({ url: systemUrl });
  const ask = (verb: string, body: object) =>
    system.request(`$SYS.REQ.SERVER.${system.info?.server_id}.${verb}`, JSON.stringify(body), {
      timeout: 5000,
    });
  try {
    const reply = await ask("CONNZ", { acc: "$G" });
    const { connections = [] } = reply.json<{ data: { connections?: { cid: number }[] } }>().data;
    for (const { cid } of cut ? connections : []) await ask("KICK", { cid });
    return connections.length;
  } finally {
    await system.close();
  }
}

/** The first replica of each service. It is never killed, so a leak has the whole run to show. */
export function survivorsOf({ replicas }: Cluster) {
  return replicas.filter((_, index) => index % 2 === 0);
}

async function processSamples(of: string, pid: number | undefined): Promise<Sample[]> {
  const status = await readFile(`/proc/${pid}/status`, "utf8");
  const residentKiB = Number(/VmRSS:\s+(\d+)/.exec(status)?.[1]);
  return [
    { figure: "resident MiB", of, value: Math.round(residentKiB / 1024) },
    { figure: "descriptors", of, value: (await readdir(`/proc/${pid}/fd`)).length },
  ];
}

export async function sample(cluster: Cluster, log: Log): Promise<Sample[]> {
  const total = async (figure: Sample["figure"], counts: Promise<number>[]) => [
    { figure, of: "all", value: (await Promise.all(counts)).reduce((sum, one) => sum + one) },
  ];
  const consumersOf = async (name: string) =>
    (await log.session.manager.streams.info(name)).state.consumer_count;
  const samples = await Promise.all([
    ...survivorsOf(cluster).map((one) => processSamples(one.service, one.process?.child.pid)),
    total("consumers", storeNames.map(consumersOf)),
    total("NATS connections", natsClients(cluster)),
    total("Postgres connections", [queried(cluster, `SELECT ${otherBackends}`)]),
  ]);
  return samples.flat();
}
