import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import pg from "pg";
import { from as copyFrom } from "pg-copy-streams";
import { migrateTables } from "../../services/projector/migrate.ts";
import { tablesOf } from "../../services/projector/rebuild.ts";
import { inTransaction } from "../../streams/index.ts";

export const schemas = ["live", "rebuilt"];

/** Where the projections' statements end up. */
export interface Store {
  connect(): { query(text: string, values?): Promise<Result>; end(): Promise<void> };
  /** By table: its rows. */
  dump(schema: string): Promise<Record<string, object[]>>;
}

type Result = { rows?: object[]; rowCount?: number };

const namesIn = (list: string) => list.replaceAll('"', "").split(", ");

/** Postgres, for the few statements that a projection sends. A COPY's one value is its data. */
export class MemoryStore implements Store {
  /** By `schema.table`, and then by key. */
  readonly #tables = new Map<string, Map<unknown, Record<string, unknown>>>();

  connect() {
    const uncommitted: (() => void)[] = [];
    return {
      query: async (text, values) => this.#run(text.trim(), values, uncommitted) ?? {},
      end: async () => {},
    };
  }

  async dump(schema: string) {
    const tables = [...this.#tables].filter(([name]) => name.startsWith(`${schema}.`));
    return Object.fromEntries(
      tables.map(([name, rows]) => [name.split(".")[1], [...rows.values()]]),
    );
  }

  #run(text: string, values, uncommitted: (() => void)[]): Result | undefined {
    if (/^(BEGIN|SET LOCAL|SAVEPOINT|RELEASE)/.test(text)) return;
    if (text === "COMMIT") return void uncommitted.splice(0).map((write) => write());
    const name = /\b(?:live|rebuilt)\.[\w"]+/.exec(text)?.[0].replaceAll('"', "") ?? "";
    const table = this.#tables.get(name) ?? new Map();
    this.#tables.set(name, table);
    const checkpoint = () => table.get(values[0]) ?? { logId: "", sequence: 0, commitId: "" };
    if (text.startsWith("SELECT log_id")) return { rows: [checkpoint()] };
    if (/^UPDATE .*WHERE stream = \$1 AND sequence = \$5 AND commit_id = \$6$/s.test(text)) {
      const [stream, logId, sequence, commitId, ...from] = values;
      if (checkpoint().sequence !== from[0] || checkpoint().commitId !== from[1])
        return { rowCount: 0 };
      uncommitted.push(() => table.set(stream, { logId, sequence, commitId }));
      return { rowCount: 1 };
    }
    if (text.startsWith("SELECT id FROM unnest")) {
      const stored = [...table.values()].filter(({ stream }) => stream === values[1]);
      const known = values[0].filter((id) => stored.some((row) => row.id === id));
      return { rows: known.map((id) => ({ id })) };
    }
    if (text.startsWith("COPY")) uncommitted.push(() => copy(table, text, values[0]));
    else if (text.startsWith("INSERT")) uncommitted.push(() => upsert(table, text, values[0]));
    else throw new Error(`the simulated Postgres does not know ${text}`);
  }
}

function copy(table, text: string, data: string): void {
  const columns = namesIn(/\((.*)\)/.exec(text)[1]);
  for (const line of data.slice(0, -1).split("\n")) {
    const row = {};
    for (const [at, cell] of line.split("\t").entries()) row[columns[at]] = cell;
    table.set(table.size, row);
  }
}

function upsert(table, text: string, json: string): void {
  const keys = namesIn(/ON CONFLICT \((.*?)\)/.exec(text)[1]);
  for (const row of JSON.parse(json)) {
    const key = keys.map((name) => row[name]).join("\0");
    const given = Object.entries(row).filter(([, value]) => value !== null);
    table.set(key, { ...table.get(key), ...Object.fromEntries(given) });
  }
}

/** A real database, which `empty` makes ready for the next run. */
export class PostgresStore implements Store {
  readonly #pool: pg.Pool;
  readonly #clients = new Set<pg.Client>();

  constructor(private readonly url: string) {
    this.#pool = new pg.Pool({ connectionString: url });
  }

  connect() {
    const client = new pg.Client(this.url);
    this.#clients.add(client);
    let connected;
    return {
      async query(text, values) {
        connected ??= client.connect();
        await connected;
        if (!text.startsWith("COPY")) return client.query(text, values);
        await pipeline(Readable.from(Buffer.from(values[0])), client.query(copyFrom(text)));
        return {};
      },
      async end() {
        // A closed socket would roll back too, but not by any given moment.
        if (connected) await client.query("ROLLBACK");
        await client.end();
      },
    };
  }

  async dump(schema: string) {
    const tables = {};
    for (const name of await tablesOf(this.#pool, schema))
      tables[name.split(".")[1]] = (await this.#pool.query(`TABLE ${name}`)).rows;
    return tables;
  }

  async empty(): Promise<void> {
    await this.#endClients();
    await inTransaction(this.#pool, async (client) => {
      for (const schema of schemas) {
        for (const name of await tablesOf(this.#pool, schema))
          if (!name.endsWith(".migrations")) await client.query(`DELETE FROM ${name}`);
        await migrateTables(client, schema);
      }
    });
  }

  async close(): Promise<void> {
    await this.#endClients();
    await this.#pool.end();
  }

  async #endClients(): Promise<void> {
    await Promise.all([...this.#clients].map((client) => client.end()));
    this.#clients.clear();
  }
}
