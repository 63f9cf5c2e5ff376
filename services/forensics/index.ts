import type { Runtime, Service } from "../runtime/service.ts";
import { consoleRoutes } from "./console/index.ts";
import { maskRoutes } from "./mask-routes.ts";
import { exportRoutes, replayRoutes } from "./replay-routes.ts";
import { sqlRoutes } from "./sql-routes.ts";
import { Inquiries } from "./timeline/inquiries.ts";
import { timelineRoutes, timelineTools } from "./timeline/routes.ts";

export function start(runtime: Runtime): Service {
  const inquiries = new Inquiries(runtime);
  sqlRoutes(runtime);
  replayRoutes(runtime);
  timelineRoutes(runtime, inquiries);
  timelineTools(runtime, inquiries);
  exportRoutes(runtime, inquiries);
  maskRoutes(runtime);
  consoleRoutes(runtime);
  return {};
}
