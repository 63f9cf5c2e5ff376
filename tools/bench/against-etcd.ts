import { compare, type Workers } from "./compare.ts";
import { startEtcd } from "./etcd.ts";
import { type EtcdCaller, etcdCallers, watchEtcd } from "./etcd-calls.ts";
import { Dealer, setAt, value } from "./load.ts";
import { Subject } from "./subject.ts";
import { openWatch } from "./watchers.ts";

const records = 1000;

export async function conditionalWriters(
  subject: Pick<Subject, "callers">,
  dealer: Dealer,
  count: number,
  urls: (string | undefined)[] = [undefined],
) {
  const callers = await Promise.all(
    Array.from({ length: count }, (_, index) => subject.callers(1, urls[index % urls.length])),
  );
  return callers.flat().map((call, writer) => {
    const next = dealer.hand(writer, count);
    return () => {
      const { id, version } = next();
      return call(`/v1/records/bench/${id}/writes`, setAt(version));
    };
  });
}

type Ways = Record<string, EtcdCaller[]>;

function eachWay(
  ways: Ways,
  count: number,
  toWorker: (etcd: EtcdCaller, index: number) => Workers[0],
) {
  return Object.fromEntries(
    Object.entries(ways).map(([name, callers]) => [name, callers.slice(0, count).map(toWorker)]),
  );
}

export function etcdWriters(ways: Ways, dealer: Dealer, count: number) {
  return eachWay(ways, count, (etcd, writer) => {
    const next = dealer.hand(writer, count);
    return () => etcd.putIfVersion(next(), value());
  });
}

/** One write at a time, until both its writer and a watcher have heard of it. */
async function compareWatches(subject: Subject, port: number, ways: Ways): Promise<void> {
  let heard = () => {};
  const watched = (write: Workers[0]) => () =>
    Promise.all([
      new Promise<void>((resolve) => {
        heard = resolve;
      }),
      write(),
    ]);
  const socket = await openWatch(subject, "/v1/records/bench/watched/watch", () => heard(), "set");
  await watchEtcd(port, "watched", () => heard());
  const versions = { ours: 0, theirs: 0 };
  const ours = (await subject.callers(1)).map((call) =>
    watched(() => call("/v1/records/bench/watched/writes", setAt(versions.ours++))),
  );
  const peers = eachWay(ways, 1, (etcd) =>
    watched(() => etcd.putIfVersion({ id: "watched", version: versions.theirs++ }, value())),
  );
  await compare("Write to watcher, which on etcd uses gRPC", subject, ours, peers, 3);
  socket.destroy();
}

export function againstEtcd(): Promise<void> {
  return Subject.use(async (subject) => {
    const { url, port, version, stop } = await startEtcd(subject.folder);
    try {
      console.log(`etcd ${version}; ${records} records, 200-byte values`);
      const ways = await etcdCallers(url, port, 64);
      const [ours, theirs] = [new Dealer(records), new Dealer(records)];
      for (const count of [64, 1]) {
        const writers = await conditionalWriters(subject, ours, count);
        const peers = etcdWriters(ways, theirs, count);
        await compare(`Conditional writes, ${count} at a time`, subject, writers, peers);
      }
      const anyId = () => `r${Math.floor(Math.random() * records)}`;
      const readers = (await subject.callers(64)).map(
        (call) => () => call(`/v1/records/bench/${anyId()}`),
      );
      const peers = eachWay(ways, 64, (etcd) => () => etcd.get(anyId()));
      await compare("Reads, 64 at a time", subject, readers, peers);
      await compareWatches(subject, port, ways);
    } finally {
      await stop();
    }
  });
}
