import { Counter } from "prom-client";
import { Cluster } from "../runtime/kubernetes.ts";
import type { Runtime, Service } from "../runtime/service.ts";
import { classRoutes } from "./class-routes.ts";
import { ClassController } from "./controller.ts";
import { Records } from "./records.ts";
import { recordRoutes, watchRoutes } from "./routes.ts";
import { Sweeper } from "./sweeper.ts";
import { recordTools } from "./tools.ts";
import { Watches } from "./watch.ts";

export function start({ config, log, http, tools, metrics, draining }: Runtime): Service {
  const refusals = new Counter({
    name: "fleetlog_record_refusals_total",
    help: "Refused record writes, also those past a caller's share of history.",
    labelNames: ["code"],
    registers: [metrics],
  });
  const records = new Records(log, (code) => refusals.inc({ code }));
  const sweeper = new Sweeper(records.classes, records.archive);
  const { source, classNamespace } = config.kubernetes;
  const controller = source
    ? new ClassController(new Cluster(source), records, classNamespace)
    : undefined;
  recordTools(tools, records);
  classRoutes(http, records);
  recordRoutes(http, records);
  watchRoutes(http, new Watches(records), draining);
  return {
    assertReady: () => records.classes.assertReady(),
    async stop() {
      await Promise.all([sweeper.stop(), controller?.stop()]);
      await records.classes.stop();
    },
  };
}
