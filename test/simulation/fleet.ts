import { Network } from "./network.ts";
import { Platform } from "./platform.ts";
import { Pool } from "./pool.ts";
import { Replica } from "./replica.ts";
import type { Store } from "./stores.ts";
import type { World } from "./world.ts";

const patienceMs = 4000;

/** Replicas, and what they share. */
export class Fleet {
  readonly network: Network;
  readonly platform: Platform;
  readonly pool: Pool;
  readonly replicas: Replica[] = [];
  /** Each start of a task that an executor was given. */
  readonly runs: string[] = [];
  #started = 0;

  constructor(
    readonly world: World,
    store: Store,
  ) {
    this.network = new Network(world);
    this.platform = new Platform(world);
    this.pool = new Pool(world, store);
  }

  start(options?): Replica {
    return new Replica(this, `replica-${++this.#started}`, options);
  }

  /** As through a load balancer: any replica takes it, and the caller does not wait for ever. */
  ask<T>(work: (replica: Replica) => Promise<T>): Promise<{ value?: T; error?: string }> {
    const { world } = this;
    const replica = world.pick(this.replicas);
    if (replica.dead) return Promise.resolve({ error: "CONNECTION_REFUSED" });
    const answer = world
      .call(replica, () => work(replica))
      .then(
        (value) => ({ value }),
        (error) => {
          const code = error.body?.error ?? error.code;
          if (!/^[A-Z_]+$/.test(code ?? "")) throw error;
          return { error: code };
        },
      );
    return Promise.race([answer, world.sleep(patienceMs).then(() => ({ error: "NO_ANSWER" }))]);
  }

  /** The stream's events as the server holds them, read without any of fleetlog's code. */
  events(stream: string) {
    return this.network.jetstream.streams
      .get(stream)
      .messages.flatMap(({ body, subject, sequence, atMs }) =>
        JSON.parse(Buffer.from(body, "latin1").toString()).map((event, index) =>
          Object.assign(event, { stream, subject, sequence, index, storedAtMs: atMs }),
        ),
      );
  }
}
