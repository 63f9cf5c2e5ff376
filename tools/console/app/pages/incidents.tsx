import { useContext, useMemo } from "preact/hooks";
import type { ClassView } from "../../../../schemas/classes.ts";
import type { RecordView } from "../../../../schemas/record-views.ts";
import { call, rows } from "../api.ts";
import { Choice, Search, Tabs } from "../controls.tsx";
import { useListKeys } from "../keys.ts";
import { useFeed, useLoad } from "../loading.ts";
import { Age, Liveness, Pill } from "../marks.tsx";
import { navigate, recordLink, useParameter, useTitle } from "../router.ts";
import { Caller, useGrant } from "../session.ts";
import { Await, Empty } from "../states.tsx";
import { type Column, Table } from "../table.tsx";
import { clipped, counted, textOf } from "../words.ts";
import { followClass, type Listed, maxListed } from "./incidents-feed.ts";

interface Row {
  record: string;
  status: string | null;
  service?: string;
  about?: string;
  plan?: string;
  updated: string;
}

const brief = (value: unknown) => clipped(textOf(value ?? ""), 160);

function rowOf({ record, fields }: RecordView): Row {
  const all = Object.values(fields);
  const firstEntry = (fields.symptoms ?? all.find(({ entries }) => entries?.length))?.entries?.[0];
  return {
    record,
    status: brief(fields.status?.value),
    service: brief(fields.affected_service?.value),
    about: brief(firstEntry?.value),
    plan: brief(fields.planned_action?.value),
    updated: all.reduce((last, { time }) => (time && time > last ? time : last), ""),
  };
}

function RecordTable({
  className,
  found,
  text,
}: {
  className: string;
  found: Row[];
  text: string;
}) {
  const forensics = useGrant("forensics");
  const refusals = useLoad(
    async (signal) => {
      const query = `select record, count(*) from record_history
        where outcome <> 'accepted' and starts_with(record, $1) group by record`;
      const counts = forensics
        ? await rows<{ record: string; count: number }>(signal, query, `${className}/`)
        : [];
      return new Map(counts.map(({ record, count }) => [record, count]));
    },
    [className],
    10_000,
  ).value;
  const wanted = text.trim().toLowerCase();
  const shown = found.filter((row) => Object.values(row).join(" ").toLowerCase().includes(wanted));
  if (shown.length === 0) return <Empty title="Nothing matches" />;
  const columns: Column<Row>[] = [
    [
      "Record",
      ({ record }) => (
        <a data-item href={recordLink(record)}>
          {record.slice(className.length + 1)}
        </a>
      ),
      "name",
    ],
    ["Status", ({ status }) => status && <Pill word={status} />],
    ["Service", ({ service }) => service],
    ["First report", ({ about }) => about],
    ["Plan", ({ plan }) => plan],
    [
      "Refused",
      ({ record }) => {
        const count = refusals?.get(record);
        return count && <span class="pill bad">{counted(count, "write")}</span>;
      },
    ],
    ["Changed", ({ updated }) => <Age time={updated} />, "when"],
  ];
  const used = columns.filter(([, cell]) => shown.some(cell));
  return <Table label="Records" columns={used} rows={shown} keyOf={({ record }) => record} />;
}

function Archived({ className, text }: { className: string; text: string }) {
  const query = `select record, status, updated_at as updated from records
    where class = $1 and archived and strpos(lower(id), lower($2)) > 0
    order by archived_at desc limit 1000`;
  const loaded = useLoad((signal) => rows<Row>(signal, query, className, text), [className, text]);
  return (
    <Await loaded={loaded}>{(found) => <RecordTable {...{ className, found }} text="" />}</Await>
  );
}

function Records({ view, classes }: { view: ClassView; classes: ClassView[] }) {
  const className = view.class;
  const forensics = useGrant("forensics");
  const [text, setText] = useParameter("q");
  const [tab, setTab] = useParameter("show");
  const loaded = useFeed<Listed>(
    (signal, show) => followClass(className, signal, show),
    [className],
  );
  const all = useMemo(
    () => (loaded.value?.records ?? []).map(rowOf).sort((a, b) => (a.updated < b.updated ? 1 : -1)),
    [loaded.value],
  );
  const { status } = view.spec.fields;
  const closed = status && "enum" in status ? status.enum?.at(-1) : undefined;
  const open = all.filter(({ status }) => status !== closed);
  const found = tab === "open" ? open : [...open, ...all.filter(({ status }) => status === closed)];
  const tabs = [
    ["", `All (${all.length})`],
    ...(closed ? [["open", `Not ${closed} (${open.length})`] as const] : []),
    ...(forensics ? [["archived", "Archived"] as const] : []),
  ] as const;
  return (
    <>
      <header class="heading">
        <h1>{className === "incidents" ? "Incidents" : className}</h1>
        <Tabs label="Show" value={tab} onChange={setTab} options={tabs} />
        <Search label="Filter records" value={text} onChange={setText} />
        {classes.length > 1 && (
          <Choice
            label="Class"
            value={className}
            onChange={(name) => navigate(`/console/records/${name}`)}
            options={classes.map((one) => [one.class, `Class: ${one.class}`])}
          />
        )}
        {loaded.value && <Liveness live={loaded.value.live && !loaded.error} />}
      </header>
      {all.length >= maxListed && (
        <p class="notice warn">Only the first {counted(maxListed, "record")} by id are listed.</p>
      )}
      {tab === "archived" ? (
        <Archived {...{ className, text }} />
      ) : (
        <Await loaded={loaded}>
          {() => (all.length > 0 ? <RecordTable {...{ className, found, text }} /> : <NoneYet />)}
        </Await>
      )}
    </>
  );
}

function NoneYet() {
  return (
    <Empty title="No records yet">
      <p>One appears here as soon as triage or an agent writes it. To see an incident played:</p>
      <pre>npm start -- --demo</pre>
    </Empty>
  );
}

export function Incidents({ className }: { className?: string }) {
  useTitle(className ?? "Incidents");
  useListKeys();
  const { identity } = useContext(Caller);
  const loaded = useLoad(
    (signal) => call<{ classes: ClassView[] }>({ path: "/v1/classes", signal }),
    [],
  );
  return (
    <div class="page">
      <Await loaded={loaded}>
        {({ classes }) => {
          const named = classes.find((one) => one.class === (className ?? "incidents"));
          const view = named ?? (className ? undefined : classes[0]);
          if (view) return <Records view={view} classes={classes} />;
          return (
            <Empty title="No records that you may read">
              <p>
                There is no class {className} in which {identity} has a role. A class is loaded by:
              </p>
              <pre>kslate apply -f deploy/incidents.yaml</pre>
            </Empty>
          );
        }}
      </Await>
    </div>
  );
}
