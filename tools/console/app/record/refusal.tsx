import type { TimelineEntry } from "../../../../schemas/timeline.ts";
import { actorName, counted, span } from "../words.ts";
import { explain, lineOf, premiseName } from "./explain.ts";
import type { Story } from "./story.ts";

const maxPremisesShown = 5;

interface Props {
  story: Story;
  entry: TimelineEntry;
  onSelect(id: string): void;
}

function Side(props: Omit<Props, "story"> & { tone: string; title: string; note?: string }) {
  const { entry, tone, title, note, onSelect } = props;
  return (
    <button type="button" class={`side ${tone}`} onClick={() => onSelect(entry.id)}>
      <span class="title">{title}</span>
      <span class="text">{lineOf(entry)}</span>
      {note && <span class="muted">{note}</span>}
    </button>
  );
}

/** What the writer had read, beside what the record held by then. */
function Comparison(props: Props & { moved: NonNullable<TimelineEntry["moved"]>[number] }) {
  const { story, entry, moved, onSelect } = props;
  const [read, current] = [story.reliedOn(entry, moved), story.entry(moved.id)];
  if (!current) return null;
  const evidence = story.entry(current.evidence?.[0]?.id);
  const grounds = evidence ? lineOf(evidence) : moved.current_evidence;
  const when = `${actorName(current.actor)} wrote it ${span(current.time, entry.time)} earlier`;
  return (
    <>
      {read && (
        <Side
          tone="stale"
          title={`It relied on ${premiseName(moved)} v${moved.your_version}`}
          {...{ entry: read, onSelect }}
        />
      )}
      <Side
        tone="moved"
        title={`But ${premiseName(moved)} was at v${moved.current_version}`}
        note={grounds ? `${when}. Evidence: ${grounds}` : when}
        {...{ entry: current, onSelect }}
      />
    </>
  );
}

export function Refusal({ story, entry, onSelect }: Props) {
  const { tried, reasons } = explain(story, entry);
  const moved = entry.moved?.slice(0, maxPremisesShown) ?? [];
  const compared = moved.length === reasons.length && moved.every(({ id }) => story.entry(id));
  const retry = story.retryOf(entry);
  return (
    <>
      <p>
        {tried} {!compared && reasons.join(" ")}
      </p>
      {moved.map((one) => (
        <Comparison key={premiseName(one)} {...{ story, entry, onSelect }} moved={one} />
      ))}
      <p>
        So nothing was written.{" "}
        {retry && (
          <button type="button" class="link" onClick={() => onSelect(retry.id)}>
            Its next write there was accepted.
          </button>
        )}
      </p>
    </>
  );
}

/** The latest refusal, or the selected one, explained before anybody has to ask. */
export function Refusals(props: Omit<Props, "entry"> & { selected?: TimelineEntry }) {
  const { story, selected, onSelect } = props;
  const refusals = story.failures.filter(({ kind }) => kind === "refusal");
  // What was only aborted is explained by another write of its request.
  const latest = refusals.findLast(({ outcome }) => outcome !== "ABORTED") ?? refusals.at(-1);
  const entry = selected?.kind === "refusal" ? selected : latest;
  if (!entry) return null;
  const { tried, reasons } = explain(story, entry);
  const several = refusals.length > 1;
  return (
    <section class="notice bad refusals" aria-label="Refusals">
      <p>
        <strong>
          {counted(refusals.length, "write")} {several ? "were" : "was"} refused.
        </strong>{" "}
        {several && (entry === latest ? "The latest: " : "This one: ")}
        {tried} {reasons[0]}
      </p>
      <button type="button" onClick={() => onSelect(entry.id)}>
        Show it
      </button>
    </section>
  );
}
