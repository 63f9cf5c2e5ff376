import { useContext, useErrorBoundary, useRef } from "preact/hooks";
import { useKeys } from "./keys.ts";
import { Findings } from "./pages/findings.tsx";
import { Health } from "./pages/health.tsx";
import { Incidents } from "./pages/incidents.tsx";
import { Sql } from "./pages/sql.tsx";
import { Tasks } from "./pages/tasks.tsx";
import { RecordPage } from "./record/page.tsx";
import { navigate, useVisit } from "./router.ts";
import { Caller } from "./session.ts";
import { Empty, Failure } from "./states.tsx";
import { switchTheme } from "./theme.ts";

const sections = [
  { name: "", label: "Incidents" },
  { name: "/tasks", label: "Tasks and chat" },
  { name: "/findings", label: "Findings" },
  { name: "/sql", label: "SQL" },
  { name: "/health", label: "Health" },
];

const shortcuts = [
  ["1 … 5", "Go to a section"],
  ["/", "Filter"],
  ["j k", "Next and previous event or row"],
  ["n p", "Next and previous refusal or failure"],
  ["b", "Back to what the event was based on"],
  ["Home End", "First and last event"],
  ["Esc", "Back to now"],
  ["Ctrl Enter", "Run the query"],
  ["t", "Light or dark"],
];

function Page({ parts }: { parts: string[] }) {
  const [error, retry] = useErrorBoundary();
  if (error) return <Failure error={error} retry={retry} />;
  const [section = "", first, second, ...rest] = parts.map(decodeURIComponent);
  if (section === "records" && second && rest.length === 0)
    return <RecordPage record={`${first}/${second}`} />;
  if (section === "" || (section === "records" && !second)) return <Incidents className={first} />;
  if (section === "tasks" && !second) return <Tasks task={first} />;
  if (section === "findings" && !first) return <Findings />;
  if (section === "sql" && !first) return <Sql />;
  if (section === "health" && !first) return <Health />;
  return (
    <Empty title="There is no such page">
      <a href="/console">Go to the incidents</a>
    </Empty>
  );
}

function Shortcuts() {
  const dialog = useRef<HTMLDialogElement>(null);
  const show = () => dialog.current?.showModal();
  useKeys({ "?": show });
  return (
    <>
      <button type="button" class="quiet" onClick={show}>
        Shortcuts
      </button>
      <dialog ref={dialog} aria-label="Keyboard">
        <h2>Keyboard</h2>
        <dl class="facts">
          {shortcuts.map(([keys = "", effect]) => (
            <div key={keys}>
              <dt>
                {keys.split(" ").map((key) => (key === "…" ? key : <kbd key={key}>{key}</kbd>))}
              </dt>
              <dd>{effect}</dd>
            </div>
          ))}
        </dl>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </dialog>
    </>
  );
}

export function Shell({ onSignOut }: { onSignOut(): void }) {
  const { identity, grants } = useContext(Caller);
  const visit = useVisit();
  const parts = location.pathname.split("/").slice(2).filter(Boolean);
  const current = parts[0] && parts[0] !== "records" ? `/${parts[0]}` : "";
  const jumps = sections.map(({ name }, index) => [index + 1, () => navigate(`/console${name}`)]);
  useKeys({ ...Object.fromEntries(jumps), t: switchTheme });
  return (
    <>
      <header class="top">
        <a class="brand" href="/console">
          <img src="/console/assets/icon.svg" alt="" />
          fleetlog
        </a>
        <nav>
          {sections.map(({ name, label }) => (
            <a key={name} href={`/console${name}`} aria-current={name === current && "page"}>
              {label}
            </a>
          ))}
        </nav>
        <span class="muted who" title={`Grants: ${grants.join(", ") || "none"}`}>
          {identity}
        </span>
        <Shortcuts />
        <button type="button" class="quiet" onClick={switchTheme}>
          Theme
        </button>
        <button type="button" class="quiet" onClick={onSignOut}>
          Sign out
        </button>
      </header>
      <main>
        <Page key={visit} parts={parts} />
      </main>
    </>
  );
}
