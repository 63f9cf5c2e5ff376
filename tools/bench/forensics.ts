import { spawn } from "node:child_process";
import { once } from "node:events";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { pino } from "pino";
import { clusterEventSeen } from "../../schemas/cluster.ts";
import { Appender, Log } from "../../streams/index.ts";
import { fleetlogScript } from "../dev/launch.ts";
import { Dealer, drive, percentile } from "./load.ts";
import { Subject } from "./subject.ts";

const events = Number(process.env.BENCH_EVENTS ?? 1_000_000);
const records = 20_000;
const writers = 32;
const writesPerRequest = 10;
/** One in this many events is from a cluster, so that workloads have their neighbours. */
const clusterShare = 10;
const workloads = 500;
/** The incident is written to all through the filling, so its events lie all over the log. */
const incident = "incidents/inc-1";
const incidentWrites = 100;
const long = "bench/long";
const longWrites = 10_000;
const samples = 20;

const say = (text: string) => console.log(`  ${text}`);

function clusterEvent(number: number) {
  const workload = `service-${number % workloads}`;
  const object = { kind: "Pod", name: `${workload}-0`, uid: workload };
  const last_seen = new Date().toISOString();
  return {
    ...{ id: `prod/${number}/1`, source: "kubernetes", type: clusterEventSeen },
    ...{ actor: "k8s:kubelet", cluster: "prod", namespace: "shop", workload },
    data: {
      uid: `${number}`,
      reason: "Pulled",
      type: "Normal",
      message: "Pulled",
      count: 1,
      last_seen,
      object,
    },
  };
}

async function fill(subject: Subject, log: Log): Promise<void> {
  const appender = new Appender(log, "CLUSTER");
  const dealer = new Dealer(records);
  const requests = Math.ceil(events / (writesPerRequest + writesPerRequest / clusterShare));
  const writesAfter = (requests: number) =>
    Array.from({ length: writesPerRequest }, (_, index) => ({
      op: "set",
      field: "value",
      value: `a small value, number ${index}`,
      expected_version: requests * writesPerRequest + index,
    }));
  let sent = 0;
  const workers = (await subject.callers(writers)).map((call, writer) => {
    const next = dealer.hand(writer, writers);
    return async () => {
      const number = sent++;
      const post = (record: string, body: object) =>
        call(`/v1/records/${record}/writes`, JSON.stringify(body));
      if (number === 0)
        await post(incident, { op: "set", field: "affected_service", value: "service-7" });
      if (number % Math.ceil(requests / incidentWrites) === 1) {
        await post(incident, { op: "append", field: "symptoms", entry: `symptom ${number}` });
      }
      const { id, version } = next();
      await Promise.all([
        post(`bench/${id}`, { writes: writesAfter(version) }),
        appender.append("cluster.prod.events", clusterEvent(number)),
      ]);
    };
  });
  await drive(workers, { count: requests, seconds: 3600 });
  const [call] = await subject.callers(1);
  const note = { op: "append", field: "notes", entry: "a small entry" };
  const body = JSON.stringify({ writes: Array(100).fill(note) });
  for (let at = 0; at < longWrites; at += 100) await call?.(`/v1/records/${long}/writes`, body);
}

async function latency(what: string, ask: (sample: number) => Promise<string>): Promise<void> {
  const timesMs: number[] = [];
  let bytes = 0;
  for (let sample = 0; sample < samples; sample++) {
    const startMs = performance.now();
    bytes = (await ask(sample)).length;
    timesMs.push(performance.now() - startMs);
  }
  const [first, p50, p95] = [timesMs[0], percentile(timesMs, 0.5), percentile(timesMs, 0.95)].map(
    (ms) => ms?.toFixed(1),
  );
  say(`${what}: first ${first} ms, p50 ${p50} ms, p95 ${p95} ms, ${Math.ceil(bytes / 1024)} KiB`);
}

/** The real command, from its start to its end. */
async function throughput(subject: Subject, total: number, words: string[]): Promise<void> {
  const startMs = performance.now();
  const env = {
    ...process.env,
    FLEETLOG_URL: "",
    FLEETLOG_TOKEN: "",
    FLEETLOG_DATA: subject.folder,
  };
  const child = spawn(process.execPath, [fleetlogScript, ...words], {
    env,
    stdio: ["ignore", "ignore", "inherit"],
  });
  const [code] = await once(child, "exit");
  if (code !== 0) throw new Error(`fleetlog ${words[0]} failed`);
  const rate = Math.round((total * 1000) / (performance.now() - startMs)).toLocaleString("en");
  say(
    `fleetlog ${words[0]}: ${rate} events/s; the server's peak is ${await subject.peakMiB()} MiB`,
  );
}

/** Timelines, time travel, replay and export. `BENCH_EVENTS` sets the size of the log. */
export function forensicsBench(): Promise<void> {
  return Subject.use(async (subject) => {
    console.log(`Forensics in a log of ${events.toLocaleString("en")} events`);
    const options = { url: subject.dev.natsUrl, replicas: 1, streams: {} };
    const log = new Log(options, pino({ level: "silent" }));
    await log.nextSession(AbortSignal.timeout(10_000));
    await fill(subject, log).finally(() => log.close());
    // A long log takes the projector more than one query's wait.
    while (!(await subject.settle().catch(() => false)));
    const [{ total }] = (
      await subject.admin.sql("select count(*) as total from events", { timeout_seconds: 300 })
    ).rows as [{ total: number }];
    say(
      `filled with ${total.toLocaleString("en")}; the server's peak is ${await subject.peakMiB()} MiB`,
    );
    const headers = { authorization: `Bearer ${subject.dev.keys.admin}` };
    const get = async (path: string) => {
      const response = await fetch(subject.dev.url + path, { headers });
      if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
      return response.text();
    };
    await latency("timeline", () => get(`/v1/timeline/${incident}`));
    await latency("timeline of 10,000 events", () => get(`/v1/timeline/${long}`));
    await latency("time travel in those", () => get(`/v1/records/${long}/past?at=1ms`));
    await latency("why", () => get(`/v1/why?event=${incident}/symptoms@50`));
    await latency("time travel in the incident", () => get(`/v1/records/${incident}/past?at=1ms`));
    await latency("time travel, a new record each time", (sample) =>
      get(`/v1/records/bench/r${sample}/past?at=1ms`),
    );
    const file = join(subject.folder, "export.jsonl");
    await throughput(subject, total, ["replay", "--json"]);
    await throughput(subject, total, ["export", "--output", file]);
    await throughput(subject, total, ["import", file, "--data", join(subject.folder, "copy")]);
    say(`the export has ${Math.round((await stat(file)).size / 2 ** 20)} MiB`);
  });
}
