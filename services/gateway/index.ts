import { setTimeout as sleep } from "node:timers/promises";
import { agentExecutor } from "../../schemas/agent.ts";
import { GatewayConfig } from "../../schemas/chat.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { Feeder, keepTrying, Reactor, type ReactorKind, together } from "../../streams/index.ts";
import { readSettings } from "../runtime/documents.ts";
import { type Runtime, type Service, untilReady } from "../runtime/service.ts";
import { a2aRoutes } from "./a2a-routes.ts";
import { announcers } from "./announcements.ts";
import { consoleRoutes } from "./console.ts";
import { Conversations } from "./conversations.ts";
import { executorName, serveExecutor } from "./executors.ts";
import { inboxOf } from "./inbox.ts";
import { GatewayMetrics } from "./metrics.ts";
import { keepListening, loadAdapters } from "./platforms.ts";
import { repliesOn } from "./replies.ts";
import { GatewaySpans } from "./spans.ts";
import { executorRoutes, taskTokenRoute, withdrawEndedTokens } from "./task-routes.ts";
import { auditTurns } from "./trail.ts";

const superviseEveryMs = 250;

/** Decides on the CHAT stream, and on the passing of time. */
export async function converse(
  runtime: Runtime,
  conversations: Conversations,
  signal: AbortSignal,
): Promise<never> {
  const feeder = new Feeder(conversations.log, "CHAT");
  const cursor = (await conversations.freshState()).cursor.get("CHAT");
  const startMs = performance.now();
  const supervise = async (signal: AbortSignal) => {
    for (;;) {
      await sleep(superviseEveryMs, undefined, { signal });
      // No executor could renew its lease while the gateway or the log was away.
      const order = {
        supervise: { leasesAreFair: performance.now() - startMs > conversations.limits.lease },
      };
      if (conversations.wouldAct(order) && (await feeder.isCaughtUp()))
        await conversations.execute(order);
      await withdrawEndedTokens(runtime, conversations);
    }
  };
  return together(signal, supervise, (signal) =>
    feeder.run(cursor, signal, (inputs, logId) => conversations.execute({ logId, inputs })),
  );
}

export async function start(runtime: Runtime): Promise<Service> {
  const { log, logger, draining: signal } = runtime;
  const settings = runtime.config.gateway;
  const config = await readSettings(GatewayConfig, settings.file);
  if (runtime.config.agent.FLEETLOG_MODEL) config.executor ??= { bus: agentExecutor };
  const { users, incidents, executor: _, ...rest } = config;
  const limits = {
    ...rest,
    firstEventGrace: settings.firstEventGraceMs ?? rest.firstEventGrace,
    executor: executorName(config),
    observeOnly: log.observeOnly,
  };
  const metrics: GatewayMetrics = new GatewayMetrics(runtime.metrics, () => conversations.state);
  const adapters = await loadAdapters(settings, {
    logger,
    onPull: (outcome, events) => metrics.pulled(outcome, events),
  });
  if (incidents && !adapters.some(({ platform }) => platform === incidents.platform)) {
    throw new FleetlogError(
      "NOT_CONFIGURED",
      `${settings.file}: incidents go to ${incidents.platform}, which has no credentials`,
    );
  }
  for (const { platform, check } of adapters) {
    const fix = `check the credentials for ${platform}; docs/chat.md lists them, with their scopes`;
    runtime.doctor.add({ name: `chat ${platform}`, live: true, fix, run: check });
  }
  const conversations = new Conversations(
    log,
    limits,
    (facts) => metrics.committed(facts),
    runtime.tracer && new GatewaySpans(runtime.tracer, settings.salt),
  );
  const kinds = [
    ...adapters.map((adapter) => repliesOn(adapter, conversations, metrics, limits.lease)),
    ...(incidents ? announcers(incidents, conversations) : []),
  ];
  const reactors = kinds.map((kind) => new Reactor(log, kind as ReactorKind<unknown>));
  const parts = [conversations.aggregates, ...reactors];
  // A reactor starts at the end of its stream, so it must be there before the first reply.
  const ready = () => untilReady(parts, signal);
  const running = [
    keepTrying("the gateway", { logger, signal }, () =>
      ready().then(() => converse(runtime, conversations, signal)),
    ),
    ready().then(
      () => serveExecutor(runtime, config, conversations),
      () => {},
    ),
    ...adapters.map((adapter) =>
      keepListening(
        runtime,
        adapter,
        inboxOf(adapter, { conversations, users, metrics, salt: settings.salt }),
        metrics,
      ),
    ),
  ];
  const turns = auditTurns(runtime);
  a2aRoutes(runtime, conversations);
  taskTokenRoute(runtime, conversations);
  executorRoutes(runtime, conversations);
  consoleRoutes(runtime, conversations, metrics);
  return {
    assertReady() {
      for (const part of parts) part.assertReady();
    },
    async stop() {
      await Promise.all([...running, turns.stop?.(), ...reactors.map((reactor) => reactor.stop())]);
      await conversations.aggregates.stop();
    },
  };
}
