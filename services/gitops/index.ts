import { FleetlogError } from "../../schemas/errors.ts";
import type { Runtime, Service } from "../runtime/service.ts";
import { suggestionRoutes, suggestionTools } from "./suggestions/routes.ts";

export async function start(runtime: Runtime): Promise<Service> {
  if (runtime.config.vcs.FLEETLOG_REPOSITORIES.length === 0) {
    suggestionRoutes(runtime.http, () => {
      throw new FleetlogError("NOT_CONFIGURED", "set FLEETLOG_REPOSITORIES to take suggestions");
    });
    return {};
  }
  const { parts, service } = await (await import("./running.ts")).run(runtime);
  suggestionRoutes(runtime.http, () => parts);
  suggestionTools(runtime.tools, () => parts);
  return service;
}
