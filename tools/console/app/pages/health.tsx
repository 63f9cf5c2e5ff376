import type { Check, Diagnosis } from "../../../../schemas/doctor.ts";
import { call, rows } from "../api.ts";
import { useLoad } from "../loading.ts";
import { Pill } from "../marks.tsx";
import { useTitle } from "../router.ts";
import { Await, NeedsGrant } from "../states.tsx";
import { type Column, Table } from "../table.tsx";
import { counted } from "../words.ts";

const refreshMs = 10_000;

/** Checks are grouped by the first word of their names. */
const groups = [
  { word: "lag ", title: "Lag of the read models", none: "No process reports on them." },
  { word: "cluster ", title: "Clusters", none: "No process watches one. See FLEETLOG_CLUSTERS." },
  { word: "stream ", title: "Streams", none: "The log cannot be reached." },
];

function Checks(props: { title: string; checks: Check[]; word?: string; none?: string }) {
  const { title, checks, word = "", none } = props;
  return (
    <section class="card checks" aria-label={title}>
      <h2>{title}</h2>
      {checks.length === 0 && <p class="muted">{none}</p>}
      {checks.map(({ name, status, detail, fix }) => (
        <div key={name}>
          <Pill word={status} />
          <b>{name.slice(word.length)}</b>
          <span class="text">
            {detail}
            {fix && status !== "ok" && <span class="muted fix">{fix}</span>}
          </span>
        </div>
      ))}
    </section>
  );
}

function Doctor() {
  const loaded = useLoad(
    (signal) => call<Diagnosis>({ path: "/v1/doctor", signal }),
    [],
    refreshMs,
  );
  return (
    <Await loaded={loaded}>
      {({ version, status, checks }) => {
        const troubled = checks.filter((check) => check.status !== "ok").map(({ name }) => name);
        const others = checks.filter(
          ({ name }) => !groups.some(({ word }) => name.startsWith(word)),
        );
        return (
          <>
            <p class={`notice ${{ ok: "good", warn: "warn", fail: "bad" }[status]}`} role="status">
              <strong>
                {troubled.length > 0
                  ? `Needs attention: ${troubled.join(", ")}.`
                  : `All ${counted(checks.length, "check")} pass.`}
              </strong>
              <span class="muted">fleetlog {version}</span>
            </p>
            <div class="grid">
              {groups.map((group) => (
                <Checks
                  key={group.word}
                  {...group}
                  checks={checks.filter(({ name }) => name.startsWith(group.word))}
                />
              ))}
            </div>
            <Checks title="Servers and settings" checks={others} />
          </>
        );
      }}
    </Await>
  );
}

interface ParkedEvent {
  position: string;
  type: string | null;
  reason: string;
  total: number;
}

const parkedColumns: Column<ParkedEvent>[] = [
  ["Position", ({ position }) => position, "data"],
  ["Type", ({ type }) => type, "data"],
  ["Why", ({ reason }) => reason],
];

function Parked() {
  const query = `select stream || ':' || sequence || '.' || index as position, type, reason,
      count(*) over () as total
    from parked_events order by stream, sequence desc, index limit 200`;
  const loaded = useLoad((signal) => rows<ParkedEvent>(signal, query), [], refreshMs);
  return (
    <Await loaded={loaded}>
      {(parked) =>
        parked[0] ? (
          <>
            <p class="notice warn">
              {counted(parked[0].total, "event")} in the log could not be projected, so SQL and
              timelines lack them. A rebuild tries each again.
            </p>
            <Table label="Parked events" columns={parkedColumns} rows={parked} />
          </>
        ) : (
          <p class="muted">None: no event has failed to be projected.</p>
        )
      }
    </Await>
  );
}

export function Health() {
  useTitle("Health");
  return (
    <div class="page">
      <header class="heading">
        <h1>Health</h1>
      </header>
      <NeedsGrant grant="operate" what="Running the checks">
        <Doctor />
      </NeedsGrant>
      <h2>Parked events</h2>
      <NeedsGrant grant="forensics" what="Seeing parked events">
        <Parked />
      </NeedsGrant>
    </div>
  );
}
