import { FleetlogError } from "../../schemas/errors.ts";
import type { Runtime, Service } from "../runtime/service.ts";

/** Without a model there is no agent, and none of its libraries is loaded. */
export async function start(runtime: Runtime): Promise<Service> {
  const {
    FLEETLOG_MODEL: name,
    FLEETLOG_MODEL_URL: url,
    FLEETLOG_MODEL_KEY: key,
  } = runtime.config.agent;
  if (!name && !url) return {};
  if (!name || !url)
    throw new FleetlogError(
      "NOT_CONFIGURED",
      "FLEETLOG_MODEL and FLEETLOG_MODEL_URL: both are needed",
    );
  const [{ Model }, { serveAgent }] = await Promise.all([
    import("./model.ts"),
    import("./serve.ts"),
  ]);
  return serveAgent(runtime, new Model(name, url, key));
}
