import type { Step, TimelineEntry, Why } from "../../../../schemas/timeline.ts";
import { call } from "../api.ts";
import { Facts } from "../facts.tsx";
import { pause, useLoad } from "../loading.ts";
import { outsideLink, recordLink } from "../router.ts";
import { useGrant } from "../session.ts";
import { Await, Failure } from "../states.tsx";
import { actorName, clipped, dateAndTime, textOf } from "../words.ts";
import { contentOf, lineOf, versionOf } from "./explain.ts";
import { Refusal } from "./refusal.tsx";
import type { Story } from "./story.ts";

const maxShownLength = 20_000;

interface Props {
  story: Story;
  entry: TimelineEntry;
  onSelect(id: string): void;
}

function Steps({
  title,
  steps,
  onSelect,
}: { title: string; steps: Step[] } & Pick<Props, "onSelect">) {
  if (steps.length === 0) return null;
  return (
    <>
      <h3>{title}</h3>
      <ul class="steps">
        {steps.map(({ entry, depth, from }) => (
          <li key={`${from} ${entry.id}`} style={{ "--depth": Math.min(depth - 1, 6) }}>
            <button type="button" class="value" onClick={() => onSelect(entry.id)}>
              <b>{actorName(entry.actor)}</b>
              {entry.write && <span class="field">{versionOf(entry.write)}</span>}
              <span class="line">{lineOf(entry)}</span>
            </button>
          </li>
        ))}
      </ul>
    </>
  );
}

function Particulars({ story, entry, onSelect }: Props) {
  const { outcome, on_behalf_of, write, premises = [], record, links = [] } = entry;
  const facts = {
    Time: dateAndTime(entry.time),
    Outcome: outcome !== "accepted" && outcome,
    "On behalf of": on_behalf_of,
    Workload: [entry.cluster, entry.namespace, entry.workload].filter(Boolean).join(" / "),
    Record: record && record !== story.record && (
      <a href={recordLink(record, entry.id)}>{record}</a>
    ),
    "Based on":
      premises.length > 0 &&
      premises.map(({ text, id }) => (
        <button
          key={text}
          type="button"
          class="link"
          disabled={!id}
          onClick={() => onSelect(id ?? "")}
        >
          {text}
        </button>
      )),
    Evidence: write?.evidence,
    Links:
      links.length > 0 &&
      links.map(({ label, url }) => (
        <a key={url} href={outsideLink(url)} target="_blank" rel="noreferrer">
          {label}
        </a>
      )),
    Event: <code>{entry.id}</code>,
  };
  return <Facts facts={facts} />;
}

function Account({ story, entry, onSelect }: Props) {
  const { kind, write, summary, detail, failed } = entry;
  const title = write ? versionOf(write) : `${kind} event`;
  return (
    <>
      <header>
        <h2 class={failed ? "bad" : ""}>
          {kind === "refusal" ? "Why this was refused" : `${title}, by ${actorName(entry.actor)}`}
        </h2>
        <button type="button" class="quiet" aria-label="Close" onClick={() => onSelect("")}>
          ×
        </button>
      </header>
      {kind === "refusal" ? (
        <Refusal {...{ story, entry, onSelect }} />
      ) : (
        <p class="text">{clipped(write ? contentOf(write, 2) : summary, maxShownLength)}</p>
      )}
      {detail && (!write || (failed && !entry.moved)) && (
        <p class="text muted">{clipped(detail, maxShownLength)}</p>
      )}
      <Particulars {...{ story, entry, onSelect }} />
    </>
  );
}

/** An event that is not in the timeline, such as a link may name, is looked up by itself. */
export function EventPanel({ story, id, onSelect }: Omit<Props, "entry"> & { id: string }) {
  const forensics = useGrant("forensics");
  const why = useLoad(
    async (signal) => {
      if (!forensics) return null;
      // Not for each event that the slider passes over.
      await pause(150);
      return call<Why>({ path: "/v1/why", query: { event: id, limit: 30 }, signal });
    },
    [id],
  );
  const entry = story.entry(id) ?? why.value?.entry;
  return (
    <section class="card event" aria-label="Event">
      {entry && <Account {...{ story, entry, onSelect }} />}
      {!entry && !forensics && (
        <Failure error={`event ${id} is not among those that you may see`} />
      )}
      <Await loaded={why}>
        {(found) =>
          found && (
            <>
              <Steps title="What led to it" steps={found.causes} onSelect={onSelect} />
              <Steps title="What followed" steps={found.effects} onSelect={onSelect} />
              <details>
                <summary>As the log has it</summary>
                <pre>{clipped(textOf(found.event, 2), maxShownLength)}</pre>
              </details>
            </>
          )
        }
      </Await>
    </section>
  );
}
