import { statfs } from "node:fs/promises";
import bytes from "bytes";
import type { Check } from "../../schemas/doctor.ts";
import {
  inspectConnection,
  inspectStore,
  type Log,
  reportsOf,
  type ServerReport,
  type StoreHealth,
  serverHazards,
  storeNames,
  type Varz,
} from "../../streams/index.ts";
import type { Examination } from "./doctor.ts";

const nearlyFull = 0.8;
const littleBytes = 1024 ** 3;
const full = 0.98;

function size(count: number): string {
  return (bytes.format(count, { decimalPlaces: 1, unitSeparator: " " }) ?? "").replace(
    /([KMGTP])B/i,
    "$1iB",
  );
}

function fullness(name: string, used: number, limit: number, detail: string, fix: string): Check {
  if (used < limit * nearlyFull) return { name, status: "ok", detail };
  return { name, status: used < limit * full ? "warn" : "fail", detail, fix };
}

function storeCheck({ name: store, bytes, quotaBytes, unsafe }: StoreHealth): Check {
  const name = `stream ${store}`;
  if (unsafe.length > 0) {
    const fix = `give it ${unsafe.join(", ")}, with nats stream edit ${store}`;
    return { name, status: "fail", detail: "its settings can drop acknowledged events", fix };
  }
  if (!quotaBytes) return { name, status: "ok", detail: size(bytes) };
  const fix = `raise FLEETLOG_QUOTA_${store.split("_").at(-1)}: a full stream refuses writes`;
  return fullness(name, bytes, quotaBytes, `${size(bytes)} of ${size(quotaBytes)}`, fix);
}

export function replicasCheck(stores: readonly StoreHealth[], clustered: boolean): Check {
  const name = "replicas";
  const names = (found: readonly StoreHealth[]) => found.map((store) => store.name).join(", ");
  const leaderless = stores.filter((store) => store.copies > 1 && !store.leader);
  if (leaderless.length > 0) {
    const fix = "start the NATS servers that are down: a stream needs most of its copies";
    return { name, status: "fail", detail: `no leader for ${names(leaderless)}`, fix };
  }
  const behind = [...new Set(stores.flatMap((store) => store.behind))];
  if (behind.length > 0) {
    const fix = "start that server, or let it catch up, before another one is stopped";
    return { name, status: "warn", detail: `${behind.join(", ")} is offline or behind`, fix };
  }
  const copies = Math.min(...stores.map((store) => store.copies));
  if (clustered && copies < 3) {
    const detail = `losing one server stops ${names(stores.filter((store) => store.copies < 3))}`;
    return { name, status: "warn", detail, fix: "set FLEETLOG_REPLICAS=3, and restart fleetlog" };
  }
  const detail = clustered ? `${copies} copies of each stream` : "one server, with the only copy";
  return { name, status: "ok", detail };
}

export function syncCheck(reports: readonly ServerReport[]): Check {
  const name = "sync mode";
  const lazy = serverHazards({}, reports).filter(({ about }) => about === "sync");
  if (lazy[0]) {
    const detail = lazy.map(({ problem }) => problem).join("; ");
    return { name, status: "fail", detail, fix: lazy[0].fix };
  }
  const silent = reports.filter((report) => report instanceof Error);
  if (reports.length > 0 && silent.length === 0)
    return { name, status: "ok", detail: "every write is on disk before it is acknowledged" };
  return {
    name,
    status: "warn",
    detail: `unknown${silent.map(({ message }) => `; ${message}`).join("")}`,
    fix: "set FLEETLOG_NATS_MONITOR_URL or FLEETLOG_NATS_SYSTEM_URL to what NATS answers on",
  };
}

export function diskChecks({ server_name, jetstream: { config, stats } }: Varz): Check[] {
  if (!config || !stats) return [];
  const detail = `${size(stats.storage)} of ${size(config.max_storage)}, of which quotas reserve ${size(stats.reserved_storage)}`;
  const fix = "grow the server's disk, and raise its jetstream.max_file_store";
  return [fullness(`disk ${server_name}`, stats.storage, config.max_storage, detail, fix)];
}

/** For a NATS on this machine, whose disk can be looked at. */
export function freeSpaceExamination(folder: string): Examination {
  const [name, fix] = ["free space", `free some on the disk that holds ${folder}`];
  const run = async (): Promise<Check[]> => {
    const { bavail, bsize } = await statfs(folder);
    const detail = size(bavail * bsize);
    return [
      bavail * bsize < littleBytes
        ? { name, status: "warn", detail, fix }
        : { name, status: "ok", detail },
    ];
  };
  return { name, fix, run };
}

/** What is the same from every process. Servers are asked even while the log refuses them. */
export function logExaminations(log: Log): Examination[] {
  const streams = async (): Promise<Check[]> => {
    const { version, clustered } = inspectConnection(log);
    const stores = await Promise.all(storeNames.map((name) => inspectStore(log, name)));
    return [
      { name: "nats", status: "ok", detail: `nats-server ${version}` },
      replicasCheck(stores, clustered),
      ...stores.map(storeCheck),
    ];
  };
  const servers = async () => {
    const reports = await reportsOf(log.options);
    const disks = reports.flatMap((report) => (report instanceof Error ? [] : diskChecks(report)));
    return [syncCheck(reports), ...disks];
  };
  const fix = "check that most NATS servers run, and that NATS_URL and its credentials are right";
  return [
    { name: "nats", fix, run: streams },
    { name: "sync mode", fix, run: servers },
  ];
}
