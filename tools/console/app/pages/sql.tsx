import { useState } from "preact/hooks";
import type { SqlResult } from "../../../../schemas/forensics.ts";
import { call, rows } from "../api.ts";
import { useLoad } from "../loading.ts";
import { recordLink, useParameter, useTitle } from "../router.ts";
import { Await, Empty, NeedsGrant } from "../states.tsx";
import { type Column, Table } from "../table.tsx";
import { clipped, counted, textOf } from "../words.ts";

/** The build takes them from docs/queries.md. */
declare const EXAMPLE_QUERIES: { title: string; query: string }[];

const firstQuery = `select time, record, author, field, outcome
from record_history
order by time desc
limit 20`;

const schemaQuery = `select c.relname as name, obj_description(c.oid) as about,
    json_agg(json_build_object('name', a.attname, 'type',
      replace(format_type(a.atttypid, null), 'timestamp with time zone', 'timestamptz'),
      'about', col_description(c.oid, a.attnum)) order by a.attnum) as columns
  from pg_class c
  join pg_attribute a on a.attrelid = c.oid and a.attnum > 0
  where c.relnamespace = 'public'::regnamespace and c.relkind = 'v'
    and has_table_privilege(c.oid, 'select')
  group by c.oid, c.relname order by 1`;

interface Described {
  name: string;
  about: string | null;
}
type View = Described & { columns: (Described & { type: string })[] };
type Row = SqlResult["rows"][number];

function Schema({ onRun }: { onRun(query: string): void }) {
  const loaded = useLoad((signal) => rows<View>(signal, schemaQuery), []);
  return (
    <Await loaded={loaded}>
      {(views) =>
        views.map(({ name, about, columns }) => (
          <details key={name}>
            <summary>
              <code>{name}</code>
            </summary>
            <p class="muted">{about}</p>
            <ul>
              {columns.map((column) => (
                <li key={column.name}>
                  <code>{column.name}</code> <span class="muted">{column.type}</span>
                  {column.about && <p class="muted">{column.about}</p>}
                </li>
              ))}
            </ul>
            <button
              type="button"
              class="link"
              onClick={() => onRun(`select * from "${name.replaceAll('"', '""')}" limit 100`)}
            >
              Show 100 rows
            </button>
          </details>
        ))
      }
    </Await>
  );
}

function Cell({ row, name }: { row: Row; name: string }) {
  const value = row[name];
  if (value === null) return <span class="muted">null</span>;
  const text = textOf(value);
  if (name === "record" && /^\w[\w.-]*\/\w[\w.:-]*$/.test(text)) {
    const event = typeof row.event_id === "string" ? row.event_id : undefined;
    return <a href={recordLink(text, event)}>{text}</a>;
  }
  if (text.length <= 100) return <>{text}</>;
  return (
    <details>
      <summary>{clipped(text, 60)}</summary>
      <pre>{clipped(textOf(value, 2), 20_000)}</pre>
    </details>
  );
}

function Result({ query, run }: { query: string; run: number }) {
  const loaded = useLoad(
    (signal) =>
      call<SqlResult>({
        method: "POST",
        path: "/v1/sql",
        body: { query },
        signal,
        timeoutMs: 90_000,
      }),
    [query, run],
  );
  return (
    <Await loaded={loaded}>
      {({ columns, rows, truncated, current }) => (
        <>
          <p class="muted" role="status">
            {counted(rows.length, "row")}
            {truncated && ", and more that are left out"}
            {!current && ". The read models may be behind the log"}.
          </p>
          {rows.length > 0 && (
            <Table
              label="Result"
              rows={rows}
              columns={columns.map(
                (name): Column<Row> => [name, (row) => <Cell {...{ row, name }} />, "data"],
              )}
            />
          )}
        </>
      )}
    </Await>
  );
}

/** A query in the address is only shown: following a link runs nothing. */
function Workbench() {
  const [shared, share] = useParameter("q");
  const [text, setText] = useState(shared || firstQuery);
  const [run, setRun] = useState(0);
  const start = (query: string) => {
    setText(query);
    share(query);
    setRun(run + 1);
  };
  return (
    <div class="panes sql">
      <aside class="card">
        <h2>Examples</h2>
        {EXAMPLE_QUERIES.map(({ title, query }) => (
          <button key={title} type="button" class="value" onClick={() => start(query)}>
            {title}
          </button>
        ))}
        <h2>Views</h2>
        <Schema onRun={start} />
      </aside>
      <div class="scrolls">
        <div class="card editor">
          <textarea
            aria-label="Query"
            spellcheck={false}
            value={text}
            onInput={({ currentTarget }) => setText(currentTarget.value)}
            onKeyDown={({ key, ctrlKey, metaKey }) =>
              key === "Enter" && (ctrlKey || metaKey) && start(text)
            }
          />
          <footer>
            <span class="muted">One read-only statement. Ctrl-Enter runs it.</span>
            <button type="button" class="primary" onClick={() => start(text)}>
              Run
            </button>
          </footer>
        </div>
        {run > 0 ? (
          <Result query={shared} run={run} />
        ) : (
          <Empty title="Run it, or pick an example" />
        )}
      </div>
    </div>
  );
}

export function Sql() {
  useTitle("SQL");
  return (
    <div class="page full">
      <NeedsGrant grant="forensics" what="SQL">
        <Workbench />
      </NeedsGrant>
    </div>
  );
}
