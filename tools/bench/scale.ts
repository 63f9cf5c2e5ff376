import { Dealer, describe, drive, setAt, value } from "./load.ts";
import { Subject } from "./subject.ts";

const records = 100_000;
const events = 1_000_000;

const writes = {
  // Memory holds one value a record.
  sets: setAt,
  // Memory holds every value ever written: the worst case.
  appends: () => `{"op":"append","field":"notes","entry":"${value()}"}`,
};

async function timed(work: () => Promise<unknown>): Promise<string> {
  const startMs = performance.now();
  await work();
  return `${(performance.now() - startMs).toFixed(0)} ms`;
}

async function count(items: AsyncIterable<unknown>): Promise<number> {
  let seen = 0;
  for await (const _ of items) seen += 1;
  return seen;
}

/** A large class and a long log: memory, restarts, rebuild and the ways of reading them. */
export function atScale(kind: keyof typeof writes): Promise<void> {
  return Subject.use(async (subject) => {
    const say = (text: string) => console.log(`  ${text}`);
    console.log(
      `${records.toLocaleString("en")} live records, ${events.toLocaleString("en")} ${kind}`,
    );
    const dealer = new Dealer(records);
    const writers = (await subject.callers(64)).map((call, writer) => {
      const next = dealer.hand(writer, 64);
      return () => {
        const { id, version } = next();
        return call(`/v1/records/bench/${id}/writes`, writes[kind](version));
      };
    });
    const filled = await drive(writers, { count: events });
    say(`filled at ${describe(filled)}; SQL caught up in ${(await subject.settle()).toFixed(1)} s`);
    say(`peak memory while filling: ${await subject.peakMiB()} MiB`);
    for (const signal of ["SIGKILL", "SIGTERM"] as const) {
      const seconds = await subject.restart(signal);
      say(
        `ready ${seconds.toFixed(1)} s after a restart by ${signal}, in ${await subject.peakMiB()} MiB`,
      );
    }
    const { admin } = subject;
    for await (const { phase, events, seconds } of admin.rebuild()) {
      if (phase === "done")
        say(`rebuild: ${Math.round(events / seconds).toLocaleString("en")} events/s`);
    }
    say(`one record's history: ${await timed(() => count(admin.history("bench/r777")))}`);
    const query = "select * from record_history where record = 'bench/r777'";
    say(`the same in SQL: ${await timed(() => admin.sql(query))}`);
    say(`listing every record: ${await timed(() => count(admin.list("bench")))}`);
    say(`replaying the log: ${await timed(() => count(admin.replay()))}`);
    say(`peak memory through all that: ${await subject.peakMiB()} MiB`);
  });
}
