import { useMemo, useState } from "preact/hooks";
import type { TimelineEntry } from "../../../../schemas/timeline.ts";
import { Choice, Search } from "../controls.tsx";
import { useKeys } from "../keys.ts";
import { useParameter } from "../router.ts";
import { Empty } from "../states.tsx";
import { actorName } from "../words.ts";
import { filtered } from "./filter.ts";
import { Lanes } from "./lanes.tsx";
import { Layout } from "./layout.ts";
import { Slider } from "./slider.tsx";
import type { Story } from "./story.ts";

interface Props {
  story: Story;
  selected?: TimelineEntry;
  onSelect(id: string): void;
}

function useStepKeys({ story, selected, onSelect }: Props, { entries }: Layout): void {
  const place = (selected && story.placeOf(selected.id)) ?? story.entries.length;
  const placeOf = ({ id }: TimelineEntry) => story.placeOf(id) ?? 0;
  const go = (entry: TimelineEntry | undefined) => entry && onSelect(entry.id);
  const after = (among: readonly TimelineEntry[]) => among.find((one) => placeOf(one) > place);
  const before = (among: readonly TimelineEntry[]) => among.findLast((one) => placeOf(one) < place);
  const next = () => go(selected ? after(entries) : entries[0]);
  const previous = () => go(before(entries));
  useKeys({
    j: next,
    k: previous,
    ArrowDown: next,
    ArrowUp: previous,
    n: () => go(after(story.failures) ?? story.failures[0]),
    p: () => go(before(story.failures) ?? story.failures.at(-1)),
    b: () => go(selected && story.entry([...story.sourcesOf(selected).keys()][0])),
    Home: () => go(entries[0]),
    End: () => go(entries.at(-1)),
    Escape: () => onSelect(""),
  });
}

function Legend() {
  return (
    <p class="legend muted">
      <span class="write">write</span>
      <span class="input">other event</span>
      <span class="premise">based on</span>
      <span class="stale">out of date</span>
    </p>
  );
}

export function Timeline(props: Props & { onSlide(id: string): void }) {
  const { story } = props;
  const [text, setText] = useParameter("q");
  const [show, setShow] = useParameter("show");
  const [actor, setActor] = useParameter("actor");
  const [left, setLeft] = useState(0);
  const layout = useMemo(
    () => new Layout(story.actors, filtered(story.entries, { text, show, actor })),
    [story, text, show, actor],
  );
  const kinds = useMemo(() => [...new Set(story.entries.map(({ kind }) => kind))].sort(), [story]);
  useStepKeys(props, layout);
  const shows = [
    ["", "Everything"],
    ["failures", "Failures only"],
    ...kinds.map((kind) => [kind, `Kind: ${kind}`] as const),
  ] as const;
  return (
    <section class="card timeline" style={{ "--lanes": `${layout.width}px` }} aria-label="Events">
      <header>
        <fieldset class="actors" aria-label="Lanes">
          {story.actors.map((one) => (
            <button
              key={one}
              type="button"
              class="hued"
              style={{ ...layout.colour(one), left: `${layout.x(one) - left}px` }}
              title={`Show only ${one}`}
              aria-pressed={one === actor}
              onClick={() => setActor(one === actor ? "" : one)}
            >
              {actorName(one)}
            </button>
          ))}
        </fieldset>
        <div class="filters">
          <div>
            <Search label="Filter events" value={text} onChange={setText} />
            <Choice label="Show" value={show} onChange={setShow} options={shows} />
          </div>
          <Legend />
        </div>
      </header>
      {layout.entries.length > 0 ? (
        <Lanes {...props} layout={layout} onScrollAcross={setLeft} />
      ) : (
        <Empty
          title={story.entries.length > 0 ? "No event matches" : "No event that you may see"}
        />
      )}
      <Slider layout={layout} selected={props.selected} onSelect={props.onSlide} />
    </section>
  );
}
