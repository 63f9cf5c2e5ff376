import { useMemo } from "preact/hooks";
import type { TimelineEntry } from "../../../../schemas/timeline.ts";
import { dateAndTime } from "../words.ts";
import type { Layout } from "./layout.ts";

interface Props {
  layout: Layout;
  selected?: TimelineEntry;
  /** Empty for now. */
  onSelect(id: string): void;
}

/** A stop for each entry, and a last one for now. */
export function Slider({ layout, selected, onSelect }: Props) {
  const { entries } = layout;
  const row = (selected && layout.rowOf(selected.id)) ?? entries.length;
  const failures = useMemo(() => {
    const places = entries.flatMap(({ failed }, at) =>
      failed ? [Math.round((at / entries.length) * 1000)] : [],
    );
    return [...new Set(places)].map((x) => `M${x} 0v1`).join("");
  }, [entries]);
  const total = entries.length.toLocaleString("en");
  return (
    <div class="slider">
      <span class="muted count">
        {row < entries.length ? `${(row + 1).toLocaleString("en")} of ${total}` : `${total} in all`}
      </span>
      <div class="track">
        <svg viewBox="0 0 1000 1" preserveAspectRatio="none" aria-hidden="true">
          <path d={failures} />
        </svg>
        <input
          type="range"
          aria-label="Moment"
          aria-valuetext={selected ? dateAndTime(selected.time) : "now"}
          min={0}
          max={entries.length}
          value={row}
          onInput={({ currentTarget }) => onSelect(entries[currentTarget.valueAsNumber]?.id ?? "")}
        />
      </div>
      <button type="button" aria-pressed={!selected} onClick={() => onSelect("")}>
        Now
      </button>
    </div>
  );
}
