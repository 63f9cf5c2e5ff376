import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { conditionalWriters } from "./against-etcd.ts";
import { Dealer, describe, drive, type Measured } from "./load.ts";
import { podEvent, ReplayingServer } from "./replaying-server.ts";
import { Subject } from "./subject.ts";

const count = 50_000;

function failure(pod: number, reason: string, message: string, rest: object) {
  const name = `team-${pod % 20}/app-${pod % 500}-7d9f8b6c5-${pod.toString(36).padStart(5, "x")}`;
  return podEvent(
    name,
    reason,
    message.replace("IMAGE", `"registry.example.com/app-${pod % 500}:v2"`),
    rest,
  );
}

const failed = "Failed to pull image IMAGE: 429 Too Many Requests";

/** What a kubelet says of a pod whose registry is failing, on each of three attempts. */
const attempt = [
  ["Pulling", "Pulling image IMAGE", "Normal"],
  ["Failed", failed, "Warning"],
  ["BackOff", "Back-off pulling image IMAGE", "Normal"],
] as const;

const storms = {
  "the kubelets' three attempts for each pod": (index: number) => {
    const pods = Math.ceil(count / 9);
    const step = Math.floor(index / pods);
    const [reason, message, type] = attempt[step % 3] ?? attempt[0];
    return failure(index % pods, reason, message, { type, count: 1 + Math.floor(step / 3) });
  },
  "the worst case, each about a new pod that joins the incident": (index: number) =>
    failure(index, "Failed", failed, { count: 3 }),
};
type Storm = keyof typeof storms;

async function measure(subject: Subject, server: ReplayingServer, name: Storm): Promise<void> {
  const total = async (...names: string[]) => {
    const text = await (await fetch(subject.dev.metricsUrl)).text();
    const series = new RegExp(
      `^k8s_event_watcher_events_(?:${names.join("|")})_total{.*} (\\d+)$`,
      "gm",
    );
    return Array.from(text.matchAll(series), ([, value]) => Number(value)).reduce(
      (a, b) => a + b,
      0,
    );
  };
  while (!server.watching) await sleep(10);
  const writers = await conditionalWriters(subject, new Dealer(1000), 4);
  await drive(writers, { seconds: 1 });
  server.emit(Array.from({ length: count }, (_, index) => storms[name](index)));
  const startMs = performance.now();
  let over = false;
  const writing: Promise<Measured> = drive(writers, { until: () => over });
  const reached = async (...names: string[]) => {
    while ((await total(...names)) < count) await sleep(100);
    return `${Math.round((count * 1000) / (performance.now() - startMs)).toLocaleString("en")}/s`;
  };
  const [logged, triaged] = [
    await reached("seen"),
    await reached("injected", "folded", "deduped", "filtered", "policy_filtered"),
  ];
  over = true;
  const { rows } = await subject.admin.sql(
    "select count(*), count(distinct record) as incidents from k8s_events",
  );
  console.log(`A storm of ${count.toLocaleString("en")} Kubernetes events: ${name}`);
  console.log(
    `  in the log at ${logged}, triaged at ${triaged}, in ${await subject.peakMiB()} MiB`,
  );
  console.log(`  in SQL: ${JSON.stringify(rows[0])}`);
  console.log(`  four record writers meanwhile: ${describe(await writing)}`);
}

export async function storm(): Promise<void> {
  for (const name of Object.keys(storms) as Storm[]) await weather(name);
}

async function weather(name: Storm): Promise<void> {
  const [server, folder] = [
    await ReplayingServer.start(),
    await mkdtemp(join(tmpdir(), "fleetlog-bench-")),
  ];
  try {
    await writeFile(join(folder, "kubeconfig"), server.kubeconfig("storm"));
    await Subject.use(
      (subject) => measure(subject, server, name),
      ["--kubeconfig", join(folder, "kubeconfig")],
    );
  } finally {
    server.close();
    await rm(folder, { recursive: true });
  }
}
