import { configFromEnvironment } from "../../schemas/config.ts";
import { loadVariables } from "../../services/runtime/configuration.ts";
import { note, print } from "./output.ts";

export async function checkConfig(file = process.env.FLEETLOG_CONFIG): Promise<void> {
  const variables = await loadVariables({ ...process.env, FLEETLOG_CONFIG: file });
  // It is a secret, so a pipeline that checks the file seldom has it.
  configFromEnvironment({ NATS_URL: "nats://elsewhere", ...variables });
  if (!variables.NATS_URL) note("natsUrl is not set, and fleetlog serve will need it.");
  await print(`${file || "The environment"} is valid.`);
}
