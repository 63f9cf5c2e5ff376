import pg from "pg";
import type { Subject } from "./subject.ts";

/** The URL of a new database in the subject's Postgres, in which every commit is synced. */
export async function peerDatabase({ dev }: Subject, tables = ""): Promise<string> {
  const url = Object.assign(new URL(dev.databaseUrl), { pathname: "/peer" }).href;
  await withClient(dev.databaseUrl, async (client) => {
    await client.query("create database peer");
    await client.query("alter database peer set synchronous_commit = on");
  });
  await withClient(url, (client) => client.query(tables));
  return url;
}

export async function withClient<T>(url: string, work: (client: pg.Client) => Promise<T>) {
  const client = new pg.Client(url);
  await client.connect();
  return work(client).finally(() => client.end());
}
