import { Counter } from "prom-client";
import type { Runtime, Service } from "../runtime/service.ts";
import { classRoutes } from "./class-routes.ts";
import { Records } from "./records.ts";
import { recordRoutes, watchRoutes } from "./routes.ts";
import { Sweeper } from "./sweeper.ts";
import { Watches } from "./watch.ts";

export function start({ log, http, metrics, draining }: Runtime): Service {
  const refusals = new Counter({
    name: "fleetlog_record_refusals_total",
    help: "Refused record writes, also those past a caller's share of history.",
    labelNames: ["code"],
    registers: [metrics],
  });
  const records = new Records(log, (code) => refusals.inc({ code }));
  const sweeper = new Sweeper(records.classes, records.archive);
  classRoutes(http, records);
  recordRoutes(http, records);
  watchRoutes(http, new Watches(records), draining);
  return {
    assertReady: () => records.classes.assertReady(),
    async stop() {
      await sweeper.stop();
      await records.classes.stop();
    },
  };
}
