import { Writable } from "node:stream";
import type { Store } from "./stores.ts";
import type { World } from "./world.ts";

/** What the projections take for a `pg.Pool`: a store, at a distance and with faults. */
export class Pool {
  /** By checkpoint. It is waited for here, since time stands still while a real Postgres works. */
  readonly locks = new Map<string, Client>();

  constructor(
    readonly world: World,
    readonly store: Store,
  ) {}

  async connect(): Promise<Client> {
    return new Client(this);
  }

  async query({ text, values }) {
    const client = new Client(this);
    return client.query(text, values).finally(() => client.release());
  }
}

class Client {
  readonly #connection;
  #ended = false;

  constructor(private readonly pool: Pool) {
    this.#connection = pool.store.connect();
    pool.world.current.onDeath.push(() => this.release());
  }

  query(statement, values?) {
    if (typeof statement === "string") return this.#send(statement, values);
    const chunks = [];
    return new Writable({
      write: (chunk, _encoding, done) => done(void chunks.push(chunk)),
      final: (done) =>
        void this.#send(statement.text, [String(Buffer.concat(chunks))]).then(() => done(), done),
    });
  }

  release(): void {
    if (this.#ended) return;
    this.#ended = true;
    const { world, locks } = this.pool;
    world.after(0.1, world.outside, () => {
      for (const [name, holder] of locks) if (holder === this) locks.delete(name);
      void world.waitFor(this.#connection.end());
    });
  }

  async #send(text: string, values) {
    const { world, locks } = this.pool;
    await world.sleep(world.between(1, 12));
    if (text.startsWith("UPDATE")) {
      const name = `${text.split(" ")[1]} ${values[0]}`;
      for (let ms = 20; locks.has(name); ms = Math.min(2 * ms, 500)) await world.sleep(ms);
      locks.set(name, this);
    }
    if (world.strikes("Postgres cut")) throw new Error("Connection terminated unexpectedly");
    const result = await world.waitFor(this.#connection.query(text, values));
    // Whichever the store, the caller goes on in an event of its own.
    await world.sleep(0.1);
    if (text.startsWith("UPDATE") && result.rowCount === 0) world.count("checkpoint race");
    if (text === "COMMIT" && world.strikes("lost Postgres commit ack"))
      throw new Error("Connection terminated unexpectedly");
    return result;
  }
}
