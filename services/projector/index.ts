import { keepTrying } from "../../streams/index.ts";
import type { Runtime, Service } from "../runtime/service.ts";
import { runJob } from "./job.ts";
import { projectionMetrics } from "./metrics.ts";
import { parkedRoutes } from "./parked.ts";
import { rebuildRoutes } from "./routes.ts";

export function start(runtime: Runtime): Service {
  projectionMetrics(runtime);
  parkedRoutes(runtime);
  const rebuilds = rebuildRoutes(runtime);
  const stopping = new AbortController();
  const { signal } = stopping;
  const running = keepTrying("the projection thread", { logger: runtime.logger, signal }, () =>
    runJob(runtime, "follow", signal),
  );
  return {
    async stop() {
      stopping.abort();
      await Promise.all([running, rebuilds.ended()]);
    },
  };
}
