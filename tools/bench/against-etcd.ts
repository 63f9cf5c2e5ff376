import { compare, type Workers } from "./compare.ts";
import { startEtcd } from "./etcd.ts";
import { type EtcdCaller, etcdCallers } from "./etcd-calls.ts";
import { Dealer, value } from "./load.ts";
import { Subject } from "./subject.ts";

const records = 1000;

export async function conditionalWriters(
  subject: Subject,
  dealer: Dealer,
  count: number,
  urls = [subject.dev.url],
) {
  const callers = await Promise.all(
    Array.from({ length: count }, (_, index) => subject.callers(1, urls[index % urls.length])),
  );
  return callers.flat().map((call, writer) => {
    const next = dealer.hand(writer, count);
    return () => {
      const { id, version } = next();
      const write = `{"op":"set","field":"value","value":"${value()}","expected_version":${version}}`;
      return call(`/v1/records/bench/${id}/writes`, write);
    };
  });
}

export function againstEtcd(): Promise<void> {
  return Subject.use(async (subject) => {
    const { url, port, version, daemon } = await startEtcd(subject.folder);
    try {
      console.log(`etcd ${version}; ${records} records, 200-byte values`);
      const ways = Object.entries(await etcdCallers(url, port, 64));
      const each = (count: number, toWorker: (caller: EtcdCaller, index: number) => Workers[0]) =>
        Object.fromEntries(
          ways.map(([name, callers]) => [name, callers.slice(0, count).map(toWorker)]),
        );
      const [ours, theirs] = [new Dealer(records), new Dealer(records)];
      for (const count of [64, 1]) {
        const peers = each(count, (etcd, writer) => {
          const next = theirs.hand(writer, count);
          return () => etcd.putIfVersion(next(), value());
        });
        const writers = await conditionalWriters(subject, ours, count);
        await compare(`Conditional writes, ${count} at a time`, subject, writers, peers);
      }
      const anyId = () => `r${Math.floor(Math.random() * records)}`;
      const readers = (await subject.callers(64)).map(
        (call) => () => call(`/v1/records/bench/${anyId()}`),
      );
      await compare(
        "Reads, 64 at a time",
        subject,
        readers,
        each(64, (etcd) => () => etcd.get(anyId())),
      );
    } finally {
      await daemon.stop("SIGKILL");
    }
  });
}
