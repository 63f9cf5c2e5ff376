import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { clustersReported } from "../../schemas/usage.ts";
import { Appender, keepTrying, type Log, subjectOf } from "../../streams/index.ts";
import type { Fleet } from "./fleet.ts";

const lookEveryMs = 1000;
/** The `usage` view believes a report for twice as long. */
const repeatMs = 5 * 60_000;

/** Puts in the log which clusters this replica watches, so that usage need ask no process. */
export async function reportClusters(log: Log, fleet: Fleet, signal: AbortSignal): Promise<void> {
  const appender = new Appender(log, "AUDIT");
  const replica = randomUUID();
  let last = { text: "{}", atMs: 0 };
  const report = async (clusters: Record<string, boolean>) => {
    const text = JSON.stringify(clusters);
    if (text === last.text && (text === "{}" || Date.now() - last.atMs < repeatMs)) return;
    const about = { source: "fleetlog/watcher", type: clustersReported, actor: "fleetlog:watcher" };
    await appender.append(subjectOf("AUDIT", "watcher"), {
      id: randomUUID(),
      ...about,
      data: { replica, clusters },
    });
    last = { text, atMs: Date.now() };
  };
  await keepTrying(
    "reporting clusters",
    { logger: log.logger, signal, maxPauseMs: 10_000 },
    async () => {
      for (;;) {
        await sleep(lookEveryMs, undefined, { signal });
        await report(
          Object.fromEntries(
            fleet.watches.map(({ found, upSinceMs }) => [found.name, upSinceMs !== undefined]),
          ),
        );
      }
    },
  );
  await report({}).catch(() => {});
}
