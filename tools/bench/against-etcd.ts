import { startEtcd } from "./etcd.ts";
import { get, putIfVersion } from "./etcd-calls.ts";
import { GrpcConnection } from "./grpc.ts";
import { Dealer, describe, drive, type Measured, medianOf, value } from "./load.ts";
import { Subject } from "./subject.ts";

const records = 1000;
const rounds = 5;
const seconds = 4;

type Workers = (() => Promise<unknown>)[];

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

/** The two take turns. The first round warms up, and the rest give medians. */
async function compare(title: string, subject: Subject, ours: Workers, theirs: Workers) {
  const runs: Record<"ours" | "theirs", Measured[]> = { ours: [], theirs: [] };
  let lagSeconds = 0;
  for (let round = 0; round <= rounds; round++) {
    runs.ours.push(await drive(ours, { seconds }));
    lagSeconds = Math.max(lagSeconds, await subject.settle());
    runs.theirs.push(await drive(theirs, { seconds }));
  }
  const [fleetlog, etcd] = [medianOf(runs.ours.slice(1)), medianOf(runs.theirs.slice(1))];
  console.log(`${title}: ${(fleetlog.perSecond / etcd.perSecond).toFixed(2)}x`);
  console.log(`  fleetlog  ${describe(fleetlog)}; SQL caught up within ${lagSeconds.toFixed(2)} s`);
  console.log(`  etcd      ${describe(etcd)}`);
}

export function againstEtcd(): Promise<void> {
  return Subject.use(async (subject) => {
    const { port, version, daemon } = await startEtcd(subject.folder);
    // One connection for all callers is how etcd's own client works, and its fastest here.
    const etcd = await GrpcConnection.open(port);
    try {
      console.log(`etcd ${version} over gRPC; ${records} records, 200-byte values`);
      const [ours, theirs] = [new Dealer(records), new Dealer(records)];
      for (const count of [64, 1]) {
        const etcdWriters = Array.from({ length: count }, (_, writer) => {
          const next = theirs.hand(writer, count);
          return () => {
            const { id, version } = next();
            return putIfVersion(etcd, id, version, value());
          };
        });
        const writers = await conditionalWriters(subject, ours, count);
        await compare(`Conditional writes, ${count} at a time`, subject, writers, etcdWriters);
      }
      const anyId = () => `r${Math.floor(Math.random() * records)}`;
      const readers = (await subject.callers(64)).map(
        (call) => () => call(`/v1/records/bench/${anyId()}`),
      );
      await compare(
        "Reads, 64 at a time",
        subject,
        readers,
        readers.map(() => () => get(etcd, anyId())),
      );
    } finally {
      etcd.close();
      await daemon.stop();
    }
  });
}
