import { LRUCache } from "lru-cache";
import { messageOf } from "../../schemas/errors.ts";
import { TriageConfig, triageAdvanced } from "../../schemas/triage.ts";
import { Aggregates, Appender, keepTrying, Reactor } from "../../streams/index.ts";
import { readSettings } from "../runtime/documents.ts";
import { type Runtime, type Service, untilReady } from "../runtime/service.ts";
import { Feed } from "./feed.ts";
import { Fleet } from "./fleet.ts";
import { shard, type Triage, triageActor, triageKind } from "./kind.ts";
import { WatcherMetrics } from "./metrics.ts";
import { incidentReactor } from "./reactor.ts";
import { reportClusters } from "./reports.ts";
import { alertRoutes, muteRoutes, rehearsalRoutes } from "./routes.ts";

export async function start(runtime: Runtime): Promise<Service> {
  const { log, logger, http } = runtime;
  const { sources, ownName, triageFile } = runtime.config.watcher;
  const config = await readSettings(TriageConfig, triageFile);
  const triage: Triage = new Aggregates(log, triageKind);
  const appender = new Appender(log, "CLUSTER");
  const metrics: WatcherMetrics = new WatcherMetrics(
    runtime.metrics,
    () => fleet,
    () => triage.peek(shard)?.state,
  );
  const logged = new LRUCache<string, true>({ max: 100_000 });
  // The log may have been restored meanwhile.
  log.on("connected", () => logged.clear());
  const fleet = new Fleet({
    ...{ log, appender, logged, triage, config, sources, ownName },
    watchSeconds: Math.ceil(config.intervals.watch / 1000),
    onSeen: (found, reason) => metrics.seen(found, reason),
    onProblem: (file) => metrics.discoveryFailed(file),
  });
  triage.on("commit", (_name, _sequence, events) => {
    // Not while it is loading what an earlier run has counted.
    for (const event of triage.isReady ? events : []) {
      if (event) metrics.decided(event);
      // An Event's id is its cluster, its uid and its version.
      if (event?.type === triageAdvanced)
        for (const id of event.data.ignored) metrics.ignored(id.split("/").slice(0, -2).join("/"));
    }
  });
  const reactor = new Reactor(
    log,
    incidentReactor(runtime.ownApi(triageActor), (change, error) => {
      metrics.written(change, error);
      if (error) logger.warn(`writing an incident: ${messageOf(error)}`);
    }),
  );
  const stopping = new AbortController();
  const { signal } = stopping;
  const feeding = keepTrying("triage", { logger, signal }, async () => {
    // The reactor starts at the end of the stream, so it must be there before the first decision.
    await untilReady([reactor, triage], signal);
    await new Feed(triage, config, (id) => logged.set(id, true)).run(signal);
  });
  const watching = Promise.all([
    fleet.run(signal),
    sources.length > 0 && reportClusters(log, fleet, signal),
  ]);
  alertRoutes(http, appender, fleet);
  muteRoutes(http, triage);
  rehearsalRoutes(runtime, config);
  // Its writes go through the listener, which is about to close.
  runtime.draining.addEventListener("abort", () => void reactor.stop());
  return {
    assertReady() {
      triage.assertReady();
      reactor.assertReady();
    },
    async stop() {
      stopping.abort();
      await Promise.all([feeding, watching, reactor.stop()]);
      await triage.stop();
    },
  };
}
