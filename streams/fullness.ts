import type { StreamName } from "../schemas/envelope.ts";
import { unavailable } from "./failures.ts";
import type { Log } from "./log.ts";

/** The share of its quota that a stream has used. */
export async function fullnessOf(log: Log, stream: StreamName): Promise<number> {
  const { config, state } = await log.session.manager.streams.info(stream).catch((error) => {
    throw unavailable(error);
  });
  return config.max_bytes > 0 ? state.bytes / config.max_bytes : 0;
}
