import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { freePort, newSecret } from "./folder.ts";
import { type PrivateServer, startNats } from "./nats.ts";

export interface NatsCluster {
  nodes: (PrivateServer & { name: string })[];
  /** Every node's, with commas. */
  url: string;
  systemUrl: string;
}

/** Three nats-servers on loopback, as one JetStream cluster. `defer` is given what stops each. */
export async function startNatsCluster(
  binary: string,
  folder: string,
  defer: (stop: () => unknown) => void,
): Promise<NatsCluster> {
  const password = newSecret();
  const places = await Promise.all(
    ["nats-0", "nats-1", "nats-2"].map(async (name) => ({
      name,
      port: await freePort(),
      route: `127.0.0.1:${await freePort()}`,
    })),
  );
  const routes = places.map(({ route }) => `nats://route:${password}@${route}`);
  const nodes = [];
  for (const { name, port, route } of places) {
    const authorization = { user: "route", password };
    const cluster = { name: "private", listen: route, routes, authorization };
    const options = { folder: join(folder, name), port, password };
    await mkdir(options.folder, { recursive: true });
    const node = await startNats(binary, { ...options, settings: { server_name: name, cluster } });
    defer(() => node.daemon.stop("SIGKILL"));
    nodes.push({ ...node, name });
  }
  return {
    nodes,
    url: nodes.map(({ url }) => url).join(),
    systemUrl: nodes.map(({ systemUrl }) => systemUrl).join(),
  };
}
