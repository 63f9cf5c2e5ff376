import { pathToFileURL } from "node:url";
import pLimit from "p-limit";
import { newToken } from "../../services/runtime/keys.ts";
import { packagePath } from "../../services/runtime/package.ts";
import { type ServiceName, serviceNames } from "../service-names.ts";
import { freePort, newSecret } from "./folder.ts";
import { Launched } from "./launch.ts";
import type { PrivateServer } from "./nats.ts";
import { natsBinary } from "./nats-binary.ts";
import { type NatsCluster, startNatsCluster } from "./nats-cluster.ts";
import { startPostgres } from "./postgres.ts";
import { postgresBinaries } from "./postgres-binary.ts";

const startsAtOnce = 4;

export interface ClusterOptions {
  folder: string;
  /** Default: all. */
  services?: readonly ServiceName[];
  /** More variables, for every process. */
  env?: NodeJS.ProcessEnv;
  say(text: string): void;
}

/** One process of one service, which comes back at the same address. */
export class Replica {
  process: Launched | undefined;
  readonly url: string;

  constructor(
    readonly service: ServiceName,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    this.url = `http://${env.FLEETLOG_HOST}:${env.FLEETLOG_PORT}`;
  }

  /** Resolves once it is ready. */
  async start(): Promise<void> {
    this.process = new Launched(["serve", this.service], { env: this.env });
    await this.process.ready();
  }

  async kill(): Promise<void> {
    await this.process?.stop("SIGKILL");
  }
}

export interface Cluster {
  nats: NatsCluster;
  postgres: PrivateServer;
  replicas: Replica[];
  adminKey: string;
  webhookSecret: string;
  stop(): Promise<void>;
}

/**
 * Production's shape on one Linux machine: three JetStream nodes with three copies of each stream,
 * a Postgres, and two processes for each service, each on a loopback address of its own.
 */
export async function startCluster(options: ClusterOptions): Promise<Cluster> {
  const { folder, say } = options;
  const undo: (() => unknown)[] = [];
  const stop = async () => {
    for (const step of undo.splice(0).reverse()) await step();
  };
  try {
    const nats = await startNatsCluster(await natsBinary(say), folder, (step) => undo.push(step));
    const server = { folder, port: await freePort(), password: newSecret() };
    const postgres = await startPostgres(await postgresBinaries(say), server);
    undo.push(() => postgres.daemon.stop("SIGQUIT"));
    const secrets = { adminKey: newToken(), webhookSecret: newSecret() };
    const replicas = replicasOf(options.services ?? serviceNames, await freePort(), {
      NATS_URL: nats.url,
      FLEETLOG_NATS_SYSTEM_URL: nats.systemUrl,
      FLEETLOG_REPLICAS: "3",
      DATABASE_URL: postgres.url,
      FLEETLOG_ADMIN_KEY: secrets.adminKey,
      GITHUB_WEBHOOK_SECRET: secrets.webhookSecret,
      ...options.env,
    });
    const limit = pLimit(startsAtOnce);
    undo.push(() => {
      limit.clearQueue();
      return Promise.all(replicas.map((replica) => replica.kill()));
    });
    await limit.map(replicas, (replica) => replica.start());
    return { nats, postgres, replicas, ...secrets, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function replicasOf(services: readonly ServiceName[], port: number, env: NodeJS.ProcessEnv) {
  const addressesOf = (service: ServiceName) =>
    [1, 2].map((replica) => `127.1.${serviceNames.indexOf(service)}.${replica}`);
  const names = serviceNames.map((service) => [`${service}.localhost`, addressesOf(service)]);
  const resolver = pathToFileURL(packagePath("dist", "tools", "dev", "local-names.js"));
  const shared = {
    NODE_OPTIONS: `--import=${resolver}`,
    LOCAL_NAMES: JSON.stringify(Object.fromEntries(names)),
    FLEETLOG_SERVICE_URL: `http://{service}.localhost:${port}`,
    FLEETLOG_PORT: String(port),
    ...env,
  };
  return services.flatMap((service) =>
    addressesOf(service).map((host) => new Replica(service, { ...shared, FLEETLOG_HOST: host })),
  );
}
