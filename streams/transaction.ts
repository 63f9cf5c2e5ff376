import type pg from "pg";

/** A small read that gives up on a server that has stopped answering. */
export function lookUp<Row extends pg.QueryResultRow>(
  client: pg.Pool | pg.ClientBase,
  text: string,
  values: unknown[],
): Promise<Row | undefined> {
  const query = { text, values, query_timeout: 5000 };
  return client.query<Row>(query).then(({ rows }) => rows[0]);
}

/** A connection on which anything failed is closed, which also rolls it back. */
export async function inTransaction<T>(
  pool: pg.Pool,
  work: (client: pg.PoolClient) => Promise<T>,
): Promise<T> {
  const client = await pool.connect();
  let failed = true;
  try {
    await client.query("BEGIN");
    const result = await work(client);
    await client.query("COMMIT");
    failed = false;
    return result;
  } finally {
    client.release(failed);
  }
}
