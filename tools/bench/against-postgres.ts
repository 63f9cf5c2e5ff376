import pg from "pg";
import { conditionalWriters } from "./against-etcd.ts";
import { compare } from "./compare.ts";
import { Dealer, drive, percentile, value } from "./load.ts";
import { peerDatabase, withClient } from "./peer-database.ts";
import { Subject } from "./subject.ts";

const records = 1000;
const writers = 64;

const tables = `
  create table records (id text primary key, version int not null default 0, value text);
  create table history (id text, version int, value text, time timestamptz default now(),
                        primary key (id, version));
  insert into records select 'r' || n from generate_series(0, ${records - 1}) n`;

const write = `
  with written as (
    update records set value = $3, version = version + 1 where id = $1 and version = $2
    returning id, version, value)
  insert into history select * from written`;

/** One prepared statement, sent straight to Postgres with no service in between. */
export function againstStatement(): Promise<void> {
  return Subject.use(async (subject) => {
    const url = await peerDatabase(subject, tables);
    const clients = Array.from({ length: writers }, () => new pg.Client(url));
    try {
      await Promise.all(clients.map((client) => client.connect()));
      const dealer = new Dealer(records);
      const theirs = clients.map((client, writer) => {
        const next = dealer.hand(writer, writers);
        return async () => {
          const { id, version } = next();
          const values = [id, version, value()];
          const { rowCount } = await client.query({ name: "write", text: write, values });
          if (rowCount !== 1) throw new Error(`Postgres refused the write to ${id}`);
        };
      });
      const ours = await conditionalWriters(subject, new Dealer(records), writers);
      await compare(`Conditional writes, ${writers} at a time`, subject, ours, {
        "One Postgres statement": theirs,
      });
    } finally {
      await Promise.all(clients.map((client) => client.end()));
    }
  });
}

const events = 200_000;
const rowsPerInsert = 2000;
const filled = ["event_rows", "record_rows", "field_rows"];

/** Rows that are ready in memory, into copies of our tables with their indexes. */
async function secondsToInsert(client: pg.Client): Promise<number> {
  await client.query("drop schema if exists peer cascade; create schema peer");
  const batches: { table: string; rows: string }[] = [];
  for (const table of filled) {
    await client.query(`create table peer.${table} (like fleetlog.${table} including all)`);
    const { rows } = await client.query(`
      select json_agg(one)::text as rows
      from (select one, row_number() over () as n from fleetlog.${table} one) numbered
      group by n / ${rowsPerInsert} order by n / ${rowsPerInsert}`);
    batches.push(...rows.map(({ rows }) => ({ table, rows })));
  }
  const startMs = performance.now();
  for (const { table, rows } of batches) {
    const into = `peer.${table}`;
    await client.query(
      `insert into ${into} select * from json_populate_recordset(null::${into}, $1)`,
      [rows],
    );
  }
  return (performance.now() - startMs) / 1000;
}

export function againstInserts(): Promise<void> {
  return Subject.use(async (subject) => {
    await drive(await conditionalWriters(subject, new Dealer(20_000), writers), { count: events });
    await subject.settle();
    const runs: Record<"ours" | "theirs", number[]> = { ours: [], theirs: [] };
    for (let round = 0; round < 3; round++) {
      for await (const { phase, seconds } of subject.admin.rebuild())
        if (phase === "done") runs.ours.push(seconds);
      runs.theirs.push(await withClient(subject.dev.databaseUrl, secondsToInsert));
    }
    const rateOf = (seconds: number[]) => Math.round(events / percentile(seconds, 0.5));
    const [ours, theirs] = [rateOf(runs.ours), rateOf(runs.theirs)];
    console.log(`A rebuild of ${events.toLocaleString("en")} events`);
    console.log(`  fleetlog         ${ours.toLocaleString("en")}/s`);
    const ratio = (ours / theirs).toFixed(2);
    console.log(`  Batched inserts  ${theirs.toLocaleString("en")}/s; fleetlog is ${ratio}x`);
  });
}
