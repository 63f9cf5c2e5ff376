import { rows } from "../api.ts";
import { Choice, Search, Tabs } from "../controls.tsx";
import { Facts } from "../facts.tsx";
import { useKeys, useListKeys } from "../keys.ts";
import { useLoad } from "../loading.ts";
import { Age, Pill } from "../marks.tsx";
import { outsideLink, useParameter, useTitle } from "../router.ts";
import { Await, Empty, NeedsGrant } from "../states.tsx";
import { type Column, Table } from "../table.tsx";
import { clipped, counted, dateAndTime } from "../words.ts";

const refreshMs = 10_000;
const maxListed = 1000;

type Optional = "why" | "impact" | "command" | "excerpt" | "recommendation" | "path" | "ledger_url";
type Always = "key" | "audit" | "status" | "severity" | "check_name" | "title" | "first_seen";
type Finding = Record<Always | "place", string> &
  Partial<Record<Optional | "ended_at" | "note", string | null>> & { total: number };

interface Run {
  audit: string;
  status: string;
  finished_at: string;
  gaps: number;
}

const named = `audit || '/' || finding_id as key,
  concat_ws(' / ', cluster, nullif(namespace, ''), object) as place`;

const listQuery = `select ${named}, audit, status, severity, title, first_seen,
    count(*) over () as total
  from findings
  where (ended_at is not null) = ($1 = 'ended') and $2 in ('', audit)
    and strpos(lower(concat_ws(' ', severity, check_name, cluster, namespace, object, title)),
      lower($3)) > 0
  order by ended_at desc, severity, first_seen desc, finding_id limit ${maxListed}`;

const runsQuery = `select distinct on (audit) audit, status, finished_at, gaps
  from audit_runs where finished_at is not null order by audit, finished_at desc`;

function Detail({ chosen, onClose }: { chosen: string; onClose(): void }) {
  const query = `select ${named}, * from findings
    where audit = split_part($1, '/', 1) and finding_id = substr($1, strpos($1, '/') + 1)
    order by first_seen desc limit 1`;
  const loaded = useLoad((signal) => rows<Finding>(signal, query, chosen), [chosen], refreshMs);
  useKeys({ Escape: onClose });
  return (
    <Await loaded={loaded}>
      {([found]) =>
        found ? (
          <section class="card event finding" aria-label="Finding">
            <h2>{found.title}</h2>
            <p class="text">{found.impact}</p>
            <h3>What to do</h3>
            <p class="text">{[found.recommendation, found.note].filter(Boolean).join("\n")}</p>
            <h3>Evidence</h3>
            <pre>{[found.command, found.excerpt].filter(Boolean).join("\n\n")}</pre>
            <Facts
              facts={{
                Status: [found.status, found.why].filter(Boolean).join(": "),
                Where: found.place,
                Check: `${found.audit} / ${found.check_name}`,
                "First seen": dateAndTime(found.first_seen),
                Ended: found.ended_at && dateAndTime(found.ended_at),
                File: found.path,
                Ledger: found.ledger_url && (
                  <a href={outsideLink(found.ledger_url)} target="_blank" rel="noreferrer">
                    {found.ledger_url}
                  </a>
                ),
              }}
            />
          </section>
        ) : (
          <Empty title="There is no such finding" />
        )
      }
    </Await>
  );
}

/** So that an empty list is not taken for a clean fleet. */
function Runs({ runs }: { runs: Run[] }) {
  if (runs.length === 0) {
    return (
      <Empty title="No audit has finished yet">
        <p>Findings appear here after a run. To see the audits that there are:</p>
        <pre>fleetlog audit list</pre>
      </Empty>
    );
  }
  return (
    <section class="card checks" aria-label="Latest runs">
      <h2>Latest runs</h2>
      {runs.map(({ audit, status, finished_at, gaps }) => (
        <div key={audit}>
          <Pill word={status.toLowerCase()} />
          <b>{audit}</b>
          <span class="muted">
            <Age time={finished_at} />
            {gaps > 0 && `, with ${counted(gaps, "gap")} in what it checked`}
          </span>
        </div>
      ))}
    </section>
  );
}

function List(props: {
  filter: [show: string, audit: string, text: string];
  onChoose(key: string): void;
}) {
  const { filter, onChoose } = props;
  const loaded = useLoad(
    (signal) => rows<Finding>(signal, listQuery, ...filter),
    filter,
    refreshMs,
  );
  const columns: Column<Finding>[] = [
    ["Severity", ({ severity }) => <Pill word={severity} />],
    [
      "Finding",
      ({ key, title }) => (
        <button type="button" class="link" data-item onClick={() => onChoose(key)}>
          {clipped(title, 160)}
        </button>
      ),
    ],
    ["Where", ({ place }) => clipped(place, 160)],
    ["Status", ({ status }) => status],
    ["Since", ({ first_seen }) => <Age time={first_seen} />, "when"],
  ];
  return (
    <Await loaded={loaded}>
      {(found) =>
        found[0] ? (
          <>
            <Table label="Findings" columns={columns} rows={found} />
            <p class="muted">
              {counted(found[0].total, "finding")}
              {found[0].total > maxListed && `; filter them to see past the first ${maxListed}`}
            </p>
          </>
        ) : (
          <Empty title={filter.some(Boolean) ? "Nothing matches" : "No open findings"} />
        )
      }
    </Await>
  );
}

function Ledger() {
  const [show, setShow] = useParameter("show");
  const [audit, setAudit] = useParameter("audit");
  const [text, setText] = useParameter("q");
  const [chosen, choose] = useParameter("finding");
  const runs = useLoad((signal) => rows<Run>(signal, runsQuery), [], refreshMs);
  const audits = (runs.value ?? []).map((run) => [run.audit, run.audit] as const);
  const tabs = [
    ["", "Open"],
    ["ended", "Ended"],
  ] as const;
  if (!runs.value?.length) return <Await loaded={runs}>{(none) => <Runs runs={none} />}</Await>;
  return (
    <>
      <header class="heading">
        <h1>Findings</h1>
        <Tabs label="Show" value={show} onChange={setShow} options={tabs} />
        <Search label="Filter findings" value={text} onChange={setText} />
        <Choice
          label="Audit"
          value={audit}
          onChange={setAudit}
          options={[["", "Every audit"], ...audits]}
        />
      </header>
      <div class="panes">
        <div class="scrolls">
          <List filter={[show, audit, text]} onChoose={choose} />
        </div>
        <div class="scrolls">
          {chosen && <Detail chosen={chosen} onClose={() => choose("")} />}
          <Runs runs={runs.value} />
        </div>
      </div>
    </>
  );
}

export function Findings() {
  useTitle("Findings");
  useListKeys();
  return (
    <div class="page full">
      <NeedsGrant grant="forensics" what="Seeing findings">
        <Ledger />
      </NeedsGrant>
    </div>
  );
}
