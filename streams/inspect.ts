import type { StreamInfo } from "nats";
import { unsafeSettings } from "./definitions.ts";
import { unavailable } from "./failures.ts";
import type { Log } from "./log.ts";

export { storeNames } from "./definitions.ts";
export { serverHazards } from "./hazards.ts";
export { reportsOf, type ServerReport, type Varz } from "./monitoring.ts";

export interface StoreHealth {
  name: string;
  bytes: number;
  /** Absent where there is none. */
  quotaBytes?: number;
  lastSequence: number;
  copies: number;
  /** The server that leads it, in a cluster. */
  leader?: string;
  /** The servers whose copies are offline or catching up. */
  behind: string[];
  /** The settings that it needs, and does not have. */
  unsafe: string[];
}

function healthOf({ config, state, cluster }: StreamInfo): StoreHealth {
  const behind = cluster?.replicas?.filter(({ offline, current }) => offline || !current) ?? [];
  return {
    name: config.name,
    bytes: state.bytes,
    quotaBytes: config.max_bytes > 0 ? config.max_bytes : undefined,
    lastSequence: state.last_seq,
    copies: config.num_replicas,
    leader: cluster?.name ? cluster.leader : undefined,
    behind: behind.map(({ name }) => name),
    unsafe: unsafeSettings(config),
  };
}

export async function inspectStore(log: Log, name: string): Promise<StoreHealth> {
  return log.session.manager.streams.info(name).then(healthOf, (error) => {
    throw unavailable(error);
  });
}

/** The server that this process is connected to. */
export function inspectConnection(log: Log): { version: string; clustered: boolean } {
  const { info } = log.session.connection;
  return { version: info?.version ?? "", clustered: Boolean(info?.cluster) };
}
