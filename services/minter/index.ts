import { FleetlogError } from "../../schemas/errors.ts";
import type { Runtime, Service } from "../runtime/service.ts";

export async function start(runtime: Runtime): Promise<Service> {
  const { minter, vcs } = runtime.config;
  const id = minter.FLEETLOG_GITHUB_APP_ID;
  if (!id) {
    if (!minter.FLEETLOG_GITHUB_APP_KEY_FILE && !minter.FLEETLOG_GITHUB_APP_KMS_KEY) return {};
    throw new FleetlogError(
      "NOT_CONFIGURED",
      "FLEETLOG_GITHUB_APP_ID: required with the App's key",
    );
  }
  const [{ tokenRoute }, { signerOf }] = await Promise.all([
    import("./routes.ts"),
    import("./signers.ts"),
  ]);
  const sign = await signerOf(minter);
  tokenRoute(runtime, { id, sign, apiUrl: vcs.FLEETLOG_GITHUB_API_URL });
  return {};
}
