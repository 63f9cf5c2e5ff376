import { createServer, type Server } from "node:http";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import {
  inspectStore,
  type Log,
  Reactors,
  type StoreHealth,
  storeNames,
} from "../../streams/index.ts";

export function createMetrics(log: Log): Registry {
  const register = new Registry();
  collectDefaultMetrics({ register });
  const common = { labelNames: ["stream"], registers: [register] };
  const seconds = new Histogram({
    ...common,
    name: "fleetlog_commit_duration_seconds",
    help: "From sending a commit to JetStream's acknowledgement.",
    buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5],
  });
  const events = new Histogram({
    ...common,
    name: "fleetlog_commit_events",
    help: "Events in a commit.",
    buckets: [1, 4, 16, 64, 256, 1024],
  });
  const conflicts = new Counter({
    ...common,
    name: "fleetlog_commit_conflicts_total",
    help: "Commits that another replica's came before.",
  });
  log.on("committed", (commit) => {
    seconds.observe({ stream: commit.stream }, commit.seconds);
    events.observe({ stream: commit.stream }, commit.events);
  });
  log.on("conflict", (stream) => conflicts.inc({ stream }));
  storeMetrics(register, log);
  reactorMetrics(register, Reactors.of(log));
  return register;
}

/** Measured at each scrape. A store that cannot be measured is left out, not left stale. */
function storeMetrics(register: Registry, log: Log): void {
  let measuring: Promise<PromiseSettledResult<StoreHealth>[]> | undefined;
  const measure = async () => {
    measuring ??= Promise.allSettled(storeNames.map((name) => inspectStore(log, name))).finally(
      () => {
        measuring = undefined;
      },
    );
    return (await measuring).flatMap((one) => (one.status === "fulfilled" ? [one.value] : []));
  };
  const perStore = (
    name: string,
    help: string,
    figure: (store: StoreHealth) => number | undefined,
  ) =>
    new Gauge({
      name,
      help,
      labelNames: ["stream"],
      registers: [register],
      async collect() {
        const stores = await measure();
        this.reset();
        for (const store of stores)
          this.set({ stream: store.name }, figure(store) ?? Number.POSITIVE_INFINITY);
      },
    });
  perStore("fleetlog_stream_bytes", "What a stream holds.", ({ bytes }) => bytes);
  perStore("fleetlog_stream_quota_bytes", "What it may hold.", ({ quotaBytes }) => quotaBytes);
  perStore(
    "fleetlog_stream_copies_behind",
    "Its copies that are offline or catching up.",
    ({ behind }) => behind.length,
  );
  new Gauge({
    name: "fleetlog_log_up",
    help: "1 while this process can reach a stream's leader.",
    registers: [register],
    async collect() {
      this.set(Number((await measure()).length > 0));
    },
  });
}

/** Of the reactors that run here. Replicas report the same figures, so take the maximum. */
function reactorMetrics(register: Registry, reactors: Reactors): void {
  const common = { labelNames: ["reactor"], registers: [register] };
  const gauges = {
    pending: "Effects that have not been carried out yet.",
    stuck: "Effects whose last attempt failed, or that were given up.",
    paused: "1 while the reactor is paused.",
  };
  for (const [figure, help] of Object.entries(gauges) as [keyof typeof gauges, string][]) {
    new Gauge({
      ...common,
      name: `fleetlog_reactor_${figure}`,
      help,
      collect() {
        for (const { name: reactor, [figure]: value } of reactors.here()) {
          this.set({ reactor }, typeof value === "number" ? value : Number(value !== null));
        }
      },
    });
  }
  const attempts = new Counter({
    ...common,
    name: "fleetlog_reactor_attempts_total",
    help: "Attempts at effects.",
    labelNames: ["reactor", "outcome"],
  });
  reactors.on("attempt", ({ reactor, failed }) =>
    attempts.inc({ reactor, outcome: failed ? "failed" : "done" }),
  );
}

/** A listener of its own, so that a collector can be admitted to counters and nothing else. */
export function metricsServer(registry: Registry): Server {
  return createServer((request, response) => {
    if (request.url?.split("?")[0] !== "/metrics") {
      response.writeHead(404).end();
      return;
    }
    registry.metrics().then(
      (text) => response.writeHead(200, { "content-type": registry.contentType }).end(text),
      () => response.writeHead(500).end(),
    );
  });
}
