import { createServer, type Server } from "node:http";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { type Log, Reactors } from "../../streams/index.ts";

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
  reactorMetrics(register, Reactors.of(log));
  return register;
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
