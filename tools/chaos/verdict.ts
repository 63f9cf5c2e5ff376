import { taskEnded } from "../../schemas/chat.ts";
import type { Client } from "../client/index.ts";
import type { Cluster } from "../dev/cluster.ts";
import { checkOnce, checkSame } from "./check-outcomes.ts";
import { checkRecords } from "./check-records.ts";
import { patiently } from "./faults.ts";
import type { Violation } from "./history.ts";
import type { Load } from "./load.ts";
import { records } from "./record-client.ts";
import { copiesOf } from "./servers.ts";

const views = ["events", "records", "record_fields", "github_deliveries", "tasks", "chat_messages"];

/** Once the load has stopped. `replicas` are all that serve records. */
export async function judge(load: Load, admin: Client, replicas: Client[]): Promise<Violation[]> {
  const rows = async (query: string) => (await admin.sql(query, { limit: 100_000 })).rows;
  const column = async (query: string) => (await rows(query)).map(({ id }) => String(id));
  const unsettled = await brokenUnless(
    "all work ends",
    patiently(() => assertSettled(load, column)),
  );
  const log = (await Promise.all(records.map((record) => Array.fromAsync(admin.history(record)))))
    .flat()
    .filter(({ outcome }) => outcome === "accepted");
  const ids = (entries: { id: string }[]) => entries.map(({ id }) => id);
  const watched = records.flatMap((name) => load.watched.filter(({ record }) => record === name));
  const accepted = `select event_id as id from record_history where outcome = 'accepted'
                    order by record, sequence, index`;
  const posts = [...load.chat.posts.values()];
  return [
    ...unsettled,
    ...load.failures.map((detail) => ({ rule: "clients carry on", detail })),
    ...checkRecords(load.operations, log),
    ...checkSame("a watch sees each write in order", ids(log), ids(watched)),
    ...checkSame("SQL equals the log", ids(log), await column(accepted)),
    ...checkOnce(
      "no lost webhook",
      load.webhooks,
      await column("select delivery_id as id from github_deliveries"),
    ),
    ...checkOnce(
      "one task for a message",
      load.chat.acknowledged,
      await column("select request as id from tasks"),
    ),
    ...checkOnce(
      "one terminal for a task",
      await column("select task as id from tasks"),
      await column(`select data ->> 'task' as id from events where type = '${taskEnded}'`),
    ),
    ...checkOnce("a task runs once", [], load.runs),
    ...checkOnce(
      "no effect twice",
      await column("select request || ' ' || result as id from tasks where state = 'completed'"),
      posts.map(({ space, text }) => `${space} ${text}`),
    ),
    ...checkSame("nothing is parked", [], await rows("select * from parked_events")),
    ...(await checkRebuild(admin, replicas, rows)),
  ];
}

async function assertSettled(load: Load, column: (query: string) => Promise<string[]>) {
  const answered = new Set([...load.chat.posts.values()].map(({ space }) => space));
  const open = [
    ...(load.chat.waiting > 0 ? [`${load.chat.waiting} messages are not taken`] : []),
    ...load.chat.acknowledged.filter((id) => !answered.has(id)).map((id) => `no answer to ${id}`),
    ...(await column(`select 'task ' || task as id from tasks where ended_at is null
      union all select 'lease on ' || record from record_fields where lease_expires_at is not null
      union all (select 'effect ' || (data ->> 'key') from events where type like '%effect.requested%'
        except select 'effect ' || (data ->> 'key') from events where type like '%effect.succeeded%')`)),
  ];
  if (open.length > 0) throw new Error(`${open.length} open: ${open.slice(0, 3).join("; ")}`);
}

async function checkRebuild(
  admin: Client,
  replicas: Client[],
  rows: (query: string) => Promise<unknown[]>,
): Promise<Violation[]> {
  const [{ now }] = (await rows("select max(time)::text as now from events")) as [{ now: string }];
  const digestOf = (view: string) =>
    rows(`select left(v::text, 160) as ${view}, md5(v::text) from ${view} as v
          ${view === "events" ? `where time <= '${now}'` : ""} order by 1, 2`);
  const digest = async () => (await Promise.all(views.map(digestOf))).flat();
  const before = await digest();
  await Array.fromAsync(admin.rebuild());
  const rebuilt = await rows(`select record, field, version, value from record_fields
                              where field in ('plan', 'action') order by 1, 2`);
  const live = async (replica: Client) =>
    (await Promise.all(records.map((record) => replica.get(record)))).flatMap(
      ({ record, fields }) =>
        ["action", "plan"].map((field) => {
          const { version, value } = fields[field] ?? {};
          return { record, field, version, value };
        }),
    );
  return [
    ...checkSame("a rebuild changes nothing", before, await digest()),
    ...(await Promise.all(replicas.map(live))).flatMap((state) =>
      checkSame("a rebuild equals live state", state, rebuilt),
    ),
  ];
}

/** A copy may be a moment behind, so it is given a while to agree. */
export function checkCopies({ nats }: Cluster): Promise<Violation[]> {
  const rule = "the copies of a stream agree";
  const assertAgreed = async () => {
    const [first = [], ...others] = await copiesOf(nats.systemUrl);
    const [differing] = others.flatMap((copy) => checkSame(rule, first, copy));
    if (differing) throw new Error(differing.detail);
  };
  return brokenUnless(rule, patiently(assertAgreed, 15_000));
}

function brokenUnless(rule: string, held: Promise<void>): Promise<Violation[]> {
  return held.then(
    () => [],
    (error) => [{ rule, detail: error.message }],
  );
}
