import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { TimelineEntry } from "../../../../schemas/timeline.ts";
import { actorName, clock, dateAndTime } from "../words.ts";
import { lineOf, versionOf } from "./explain.ts";
import { Graph } from "./graph.tsx";
import { type Layout, rowHeight } from "./layout.ts";
import type { Relation, Story } from "./story.ts";

const spareRows = 6;

const relationWords: Record<Relation, string> = {
  premise: "premise",
  stale: "relied on",
  moved: "newer",
  evidence: "evidence",
  cause: "cause",
};

const contextWords = {
  merge: "earlier merge",
  rollout: "earlier rollout",
  filtered: "held back by triage",
  nearby: "just before",
};

interface RowProps {
  entry: TimelineEntry;
  layout: Layout;
  state: "selected" | "later" | "";
  relation?: Relation;
}

function Row({ entry, layout, state, relation }: RowProps) {
  const { id, time, actor, write, failed, kind, context } = entry;
  const row = layout.rowOf(id) ?? 0;
  return (
    <div
      id={`row-${row}`}
      class={`row ${state} ${failed ? "failed" : ""} ${relation ?? ""}`}
      role="option"
      tabIndex={-1}
      aria-selected={state === "selected"}
      aria-posinset={row + 1}
      aria-setsize={layout.entries.length}
      data-id={id}
    >
      <time title={dateAndTime(time)}>{clock(time)}</time>
      <span class="actor hued" style={layout.colour(actor)} title={actor}>
        {actorName(actor)}
      </span>
      {failed && <span class="tag refused">{kind === "refusal" ? "Refused" : "Failed"}</span>}
      <span class={write ? "field" : "kind"}>{write ? versionOf(write) : kind}</span>
      <span class="line">{lineOf(entry)}</span>
      {relation && <span class={`tag ${relation}`}>{relationWords[relation]}</span>}
      {context && !relation && <span class="tag">{contextWords[context]}</span>}
    </div>
  );
}

/** Scrolls as little as brings the rows into view, with a row to spare. */
function reveal(list: HTMLElement, from: number, to: number): void {
  const [top, bottom] = [(from - 1) * rowHeight, (to + 2) * rowHeight];
  list.scrollTop = Math.max(Math.min(list.scrollTop, top), bottom - list.clientHeight);
}

interface Props {
  story: Story;
  layout: Layout;
  selected?: TimelineEntry;
  onSelect(id: string): void;
  onScrollAcross(left: number): void;
}

/** Only the rows in view exist, so a timeline's length costs nothing here. */
export function Lanes({ story, layout, selected, onSelect, onScrollAcross }: Props) {
  const list = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  const [first, setFirst] = useState(0);
  const [count, setCount] = useState(0);
  const measure = () => {
    if (!list.current) return;
    const { scrollTop, scrollHeight, clientHeight, scrollLeft } = list.current;
    atEnd.current = scrollTop + clientHeight >= scrollHeight - rowHeight;
    setFirst(Math.max(0, Math.floor(scrollTop / rowHeight) - spareRows));
    setCount(Math.ceil(clientHeight / rowHeight) + 2 * spareRows);
    onScrollAcross(scrollLeft);
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    if (list.current) observer.observe(list.current);
    return () => observer.disconnect();
  }, []);

  const row = selected && layout.rowOf(selected.id);
  const sources = selected && story.sourcesOf(selected);
  useLayoutEffect(() => {
    if (!selected) atEnd.current = true;
    if (!list.current || row === undefined) return;
    const rows = [...(sources?.keys() ?? [])].map((id) => layout.rowOf(id) ?? row);
    const fits = (other: number) =>
      (row - other + 3) * rowHeight < (list.current?.clientHeight ?? 0);
    reveal(list.current, Math.min(row, ...rows.filter(fits)), row);
    measure();
  }, [selected?.id, row]);
  useLayoutEffect(() => {
    if (list.current && !selected && atEnd.current)
      list.current.scrollTop = list.current.scrollHeight;
    measure();
  }, [layout, !selected]);

  const shown = layout.entries.slice(first, first + count);
  const place = (selected && story.placeOf(selected.id)) ?? Number.POSITIVE_INFINITY;
  const stateOf = ({ id }: TimelineEntry) =>
    id === selected?.id ? "selected" : (story.placeOf(id) ?? 0) > place ? "later" : "";
  const pick = ({ target }: Event) => {
    const id = (target as Element).closest<HTMLElement>(".row")?.dataset.id;
    if (id) onSelect(id);
    list.current?.focus();
  };
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the page has the keys, wherever the focus is
    <div
      ref={list}
      class="rows"
      role="listbox"
      aria-label="Timeline"
      aria-activedescendant={row === undefined ? undefined : `row-${row}`}
      tabIndex={0}
      onScroll={measure}
      onClick={pick}
    >
      <div class="extent" style={{ height: `${layout.entries.length * rowHeight}px` }}>
        <div class="window" style={{ top: `${first * rowHeight}px` }}>
          {shown.map((entry) => (
            <Row
              key={entry.id}
              {...{ entry, layout }}
              state={stateOf(entry)}
              relation={sources?.get(entry.id)}
            />
          ))}
          <Graph {...{ story, layout, first, shown, selected }} />
        </div>
      </div>
    </div>
  );
}
