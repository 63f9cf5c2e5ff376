import type { Command } from "commander";
import type { LoggedEvent } from "../../schemas/envelope.ts";
import type { RebuildProgress } from "../../schemas/forensics.ts";
import { backupCommands } from "./backup.ts";
import { clipped, note, plain, print, show, showEach, table } from "./output.ts";
import { type Common, clientCommand, connect, wholeNumber } from "./program.ts";
import { timelineCommands } from "./timeline.ts";

interface SqlOptions extends Common {
  wait: boolean;
  limit?: number;
  timeout?: number;
  login?: boolean;
}

async function sql(query: string | undefined, options: SqlOptions): Promise<void> {
  const client = connect(options);
  if (options.login) return show(options, await client.sqlLogin(), ({ url }) => url);
  if (query === undefined) throw new Error('give a query, such as "select * from records"');
  const text =
    query === "-"
      ? await (await import("../../services/runtime/documents.ts")).readText("-")
      : query;
  const { wait, limit, timeout: timeout_seconds } = options;
  const { columns, rows, truncated, current } = await client.sql(text, {
    wait,
    limit,
    timeout_seconds,
  });
  await show(options, rows, () =>
    table(
      columns,
      rows.map((row) => columns.map((name) => row[name])),
    ),
  );
  if (wait && !current) note("The log is unreachable, so these rows may be out of date.");
  if (!truncated) return;
  note(`Only the first ${rows.length} rows are shown; raise --limit, or narrow the query.`);
  // A script must not take part of an answer for all of it.
  if (limit === undefined) process.exitCode = 3;
}

function eventLine(event: LoggedEvent): string {
  const type = event.type.replace(/^fleetlog\.|\.v\d+$/g, "");
  const outcome = event.outcome === "accepted" ? undefined : event.outcome;
  const position = `${event.stream}:${event.sequence}.${event.index}`;
  const parts = [event.time, position, type, event.actor, event.record ?? event.subject, outcome];
  return [...parts.filter(Boolean).map(plain), clipped(event.data, 160)].join("  ");
}

function progressLine({
  phase,
  events,
  fraction,
  seconds,
  parked,
  expired,
}: RebuildProgress): string {
  const counted = `${events.toLocaleString("en")} events in ${seconds.toFixed(1)} s`;
  if (phase === "filling") return `${Math.floor(fraction * 100)}%  ${counted}`;
  if (phase === "swapping") return "Swapping in the new tables, once running queries allow";
  return [
    `Rebuilt from ${counted}.`,
    ...(parked > 0 ? [`${parked} could not be projected: select * from parked_events`] : []),
    ...Object.entries(expired).map(
      ([stream, count]) => `${count} commits of ${stream} had expired, and are left out.`,
    ),
  ].join("\n");
}

export function forensicsCommands(program: Command): void {
  timelineCommands(program);
  backupCommands(program);

  clientCommand(program, "sql", "query the read models, once they have caught up with the log")
    .argument("[query]", "one statement, or - to read it from standard input")
    .option("--no-wait", "do not wait for the read models to catch up")
    .option("--limit <rows>", "at most 100000 (default: 10000)", wholeNumber)
    .option("--timeout <seconds>", "at most 300 (default: 15)", wholeNumber)
    .option("--login", "print the read-only Postgres URL, for psql and Grafana")
    .action(sql);

  clientCommand(program, "replay", "print events from the log, oldest first")
    .option("--stream <name>", "RECORDS, GITHUB, CLUSTER, CHAT, DECISIONS or AUDIT")
    .option("--subject <subject>", "a NATS subject, such as 'github.acme.>'")
    .option("--record <class/id>", "only events about this record")
    .option("--since <time>", "2027-01-02T15:04:05Z, a UTC date, or an age such as 90m")
    .option("--until <time>", "in the same forms")
    .option("--limit <events>", "stop after this many", wholeNumber)
    .option("-f, --follow", "then go on with new events as they come")
    .option("--speed <factor>", "keep the time between events: 1 as it was, 60 a minute a second")
    .action(({ json, as, ...query }) =>
      showEach({ json }, connect({ as }).replay(query), eventLine),
    );

  clientCommand(
    program,
    "rebuild",
    "recreate the read models from the log, while queries go on",
  ).action(async (options: Common) => {
    for await (const progress of connect(options).rebuild()) {
      if (progress.phase === "done")
        await print(options.json ? JSON.stringify(progress) : progressLine(progress));
      else note(progressLine(progress));
    }
  });
}
