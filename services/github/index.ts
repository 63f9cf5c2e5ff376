import { Appender } from "../../streams/index.ts";
import type { Runtime, Service } from "../runtime/service.ts";
import { webhookRoutes } from "./routes.ts";

export function start({ log, http, config }: Runtime): Service {
  webhookRoutes(http, new Appender(log, "GITHUB"), config.webhookSecret);
  return { assertReady: () => log.assertConnected() };
}
