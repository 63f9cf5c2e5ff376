import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "../client/client.ts";
import { startCluster } from "../dev/cluster.ts";
import { conditionalWriters, etcdWriters } from "./against-etcd.ts";
import { compare } from "./compare.ts";
import { startEtcd } from "./etcd.ts";
import { etcdCallers } from "./etcd-calls.ts";
import { Http1Connection } from "./http1.ts";
import { Dealer } from "./load.ts";
import { benchClass, callerOn, secondsToSettle } from "./subject.ts";

const writers = 64;

/** Three JetStream nodes beside three etcd members. The writers use one replica, or the leader. */
export async function threeNodes(): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "fleetlog-bench-"));
  const undo: (() => unknown)[] = [() => rm(folder, { recursive: true })];
  try {
    const services = ["records", "projector", "forensics"] as const;
    const cluster = await startCluster({ folder, services, say: () => {} });
    undo.push(cluster.stop);
    const etcd = await startEtcd(folder, 3);
    undo.push(etcd.stop);
    const url = cluster.replicas[0]?.url ?? "";
    const admin = new Client(url, { token: cluster.adminKey });
    await admin.applyClass(benchClass);
    const { token } = await admin.createKey("detector");
    const callers = async () => {
      const connection = await Http1Connection.open(url);
      undo.push(() => connection.close());
      return [callerOn(connection, token)];
    };
    const ours = await conditionalWriters({ callers }, new Dealer(1000), writers, [url]);
    const ways = await etcdCallers(etcd.url, etcd.port, writers);
    await compare(
      `Conditional writes on three nodes, ${writers} at a time`,
      { settle: () => secondsToSettle(admin) },
      ours,
      etcdWriters(ways, new Dealer(1000), writers),
      3,
    );
  } finally {
    for (const step of undo.reverse()) await step();
  }
}
