import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { Daemon } from "./daemon.ts";

export interface ServerOptions {
  folder: string;
  port: number;
  password: string;
  /** For NATS: more of its configuration, or other values. */
  settings?: object;
  onCrash?(message: string): void;
}

export interface PrivateServer {
  url: string;
  daemon: Daemon;
}

/** A nats-server on loopback that syncs every message before it acknowledges it. */
export async function startNats(
  binary: string,
  options: ServerOptions,
): Promise<PrivateServer & { systemUrl: string }> {
  const { folder, port, password, onCrash } = options;
  const settings = {
    listen: `127.0.0.1:${port}`,
    server_name: "private",
    // The first is in the default account, which holds the streams.
    authorization: { users: [{ user: "fleetlog", password }] },
    accounts: { $SYS: { users: [{ user: "system", password }] } },
    // Quotas are reserved against this, though a small disk may never be asked for them.
    jetstream: { store_dir: "nats", sync_interval: "always", max_file_store: 2 ** 50 },
    ...options.settings,
  };
  await writeFile(join(folder, "nats.conf"), JSON.stringify(settings, null, 2), { mode: 0o600 });
  const daemon = new Daemon({
    name: "nats",
    folder,
    command: binary,
    args: ["--config", "nats.conf"],
    options: { cwd: folder, env: {} },
    onCrash,
    async probe() {
      const socket = connect(port, "127.0.0.1");
      await once(socket, "data", { signal: AbortSignal.timeout(2000) }).finally(() =>
        socket.destroy(),
      );
    },
  });
  await daemon.start();
  const urlOf = (user: string) => `nats://${user}:${password}@127.0.0.1:${port}`;
  return { url: urlOf("fleetlog"), systemUrl: urlOf("system"), daemon };
}
