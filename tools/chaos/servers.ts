import { readdir, readFile } from "node:fs/promises";
import pg from "pg";
import { connectTo } from "../../streams/connection.ts";
import { type Log, storeNames } from "../../streams/index.ts";
import type { Cluster, Replica } from "../dev/cluster.ts";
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

type Ask = <T>(verb: string, body: object) => Promise<T>;

async function withNode<T>(systemUrl: string, work: (ask: Ask) => Promise<T>): Promise<T> {
  const system = await connectTo({ url: systemUrl });
  const ask = async <T>(verb: string, body: object) => {
    const subject = `$SYS.REQ.SERVER.${system.info?.server_id}.${verb}`;
    const reply = await system.request(subject, JSON.stringify(body), { timeout: 5000 });
    return reply.json<{ data: T }>().data;
  };
  return work(ask).finally(() => system.close());
}

function clientsOfNode(systemUrl: string, cut: boolean): Promise<number> {
  return withNode(systemUrl, async (ask) => {
    type Clients = { connections?: { cid: number }[] };
    const { connections = [] } = await ask<Clients>("CONNZ", { acc: "$G" });
    for (const { cid } of cut ? connections : []) await ask("KICK", { cid });
    return connections.length;
  });
}

/** For each node, the size of its own copy of each stream. */
export function copiesOf(systemUrl: string): Promise<string[][]> {
  type Stream = { name: string; state: { messages: number; bytes: number } };
  const copiesAt = async (ask: Ask) => {
    const { account_details: accounts } = await ask<{
      account_details: { stream_detail?: Stream[] }[];
    }>("JSZ", { accounts: true, streams: true });
    return accounts
      .flatMap(({ stream_detail: streams = [] }) => streams)
      .map(({ name, state }) => `${name}: ${state.messages} commits, ${state.bytes} bytes`)
      .sort();
  };
  return Promise.all(systemUrl.split(",").map((url) => withNode(url, copiesAt)));
}

/** The first replica of each service. It is never killed, so a leak has the whole run to show. */
export function survivorsOf({ replicas }: Cluster) {
  return replicas.filter((_, index) => index % 2 === 0);
}

async function processSamples({ service: of, process: launched }: Replica): Promise<Sample[]> {
  if (!launched) return [];
  const [{ pid }, from] = [launched.child, launched.output.length];
  launched.child.kill("SIGUSR2");
  const live = await launched.until(() => /"liveBytes":(\d+)}/.exec(launched.output.slice(from)));
  const status = await readFile(`/proc/${pid}/status`, "utf8");
  const residentKiB = Number(/VmRSS:\s+(\d+)/.exec(status)?.[1]);
  return [
    { figure: "live MiB", of, value: Math.round(Number(live?.[1]) / 2 ** 20) },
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
    ...survivorsOf(cluster).map(processSamples),
    total("consumers", storeNames.map(consumersOf)),
    total("NATS connections", natsClients(cluster)),
    total("Postgres connections", [queried(cluster, `SELECT ${otherBackends}`)]),
  ]);
  return samples.flat();
}
