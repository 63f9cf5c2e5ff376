import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { conditionalWriters } from "./against-etcd.ts";
import { Dealer, describe, drive, type Measured } from "./load.ts";
import { podEvent, ReplayingServer } from "./replaying-server.ts";
import { Subject } from "./subject.ts";

const count = 50_000;

/** The worst case for triage: every Event is a warning about a pod that it has not met. */
function stormEvents() {
  return Array.from({ length: count }, (_, index) => {
    const message = `Failed to pull image "registry.example.com/app-${index % 500}:v2": 429 Too Many Requests`;
    return podEvent(
      `team-${index % 20}/app-${index % 500}-7d9f8b6c5-${index.toString(36).padStart(5, "x")}`,
      "Failed",
      message,
      { count: 3 },
    );
  });
}

async function measure(subject: Subject, server: ReplayingServer): Promise<void> {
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
  server.emit(stormEvents());
  const startMs = performance.now();
  let over = false;
  const writing: Promise<Measured> = drive(writers, { until: () => over });
  const reached = async (...names: string[]) => {
    while ((await total(...names)) < count) await sleep(100);
    return `${Math.round((count * 1000) / (performance.now() - startMs)).toLocaleString("en")}/s`;
  };
  const [logged, triaged] = [await reached("seen"), await reached("injected", "folded")];
  over = true;
  const { rows } = await subject.admin.sql(
    "select count(*), count(distinct record) as incidents from k8s_events",
  );
  console.log(
    `A storm of ${count.toLocaleString("en")} Kubernetes events: ${JSON.stringify(rows[0])} in SQL`,
  );
  console.log(
    `  in the log at ${logged}, triaged at ${triaged}, in ${await subject.peakMiB()} MiB`,
  );
  console.log(`  four record writers meanwhile: ${describe(await writing)}`);
}

export async function storm(): Promise<void> {
  const [server, folder] = [
    await ReplayingServer.start(),
    await mkdtemp(join(tmpdir(), "fleetlog-bench-")),
  ];
  try {
    await writeFile(join(folder, "kubeconfig"), server.kubeconfig("storm"));
    await Subject.use(
      (subject) => measure(subject, server),
      ["--kubeconfig", join(folder, "kubeconfig")],
    );
  } finally {
    server.close();
    await rm(folder, { recursive: true });
  }
}
