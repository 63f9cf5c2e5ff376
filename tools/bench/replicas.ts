import { Launched } from "../dev/launch.ts";
import { conditionalWriters } from "./against-etcd.ts";
import { Dealer, describe, drive } from "./load.ts";
import { Subject } from "./subject.ts";

/** Three processes that write to one class, and so compete for one subject. */
export function replicas(): Promise<void> {
  return Subject.use(async (subject) => {
    const env = { NATS_URL: subject.dev.natsUrl, FLEETLOG_METRICS_PORT: "0" };
    const others = [1, 2].map(() => new Launched(["serve", "records", "--port", "0"], { env }));
    try {
      const urls = [subject.dev.url, ...(await Promise.all(others.map((one) => one.ready())))];
      const writers = await conditionalWriters(subject, new Dealer(1000), 63, urls);
      await drive(writers, { seconds: 3 });
      const shares = urls.map((_, replica) =>
        writers.filter((_, writer) => writer % urls.length === replica),
      );
      const measured = await Promise.all(shares.map((share) => drive(share, { seconds: 8 })));
      console.log("Three replicas on one class, 21 writers each");
      for (const one of measured) console.log(`  ${describe(one)}`);
    } finally {
      await Promise.all(others.map((one) => one.stop()));
    }
  });
}
