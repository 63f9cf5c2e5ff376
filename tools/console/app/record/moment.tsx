import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { TimelineEntry } from "../../../../schemas/timeline.ts";
import { actorName, clipped, dateAndTime } from "../words.ts";
import { contentOf } from "./explain.ts";
import type { FieldAt, Story } from "./story.ts";

interface Props {
  story: Story;
  selected?: TimelineEntry;
  onSelect(id: string): void;
}

function Field(props: Omit<Props, "story"> & { field: FieldAt; onMore(): void }) {
  const { name, writes, earlier } = props.field;
  return (
    <div class={writes.length > 0 ? "" : "unwritten"} data-field={name}>
      <dt>{name.replace(/ apikey:/, " ")}</dt>
      <dd>
        {earlier > 0 && (
          <button type="button" class="link" onClick={props.onMore}>
            {earlier.toLocaleString("en")} earlier
          </button>
        )}
        {writes.map(({ id, actor, write }) => (
          <button
            key={id}
            type="button"
            class={`value ${id === props.selected?.id ? "changed" : ""}`}
            title={`Written by ${actor}`}
            onClick={() => props.onSelect(id)}
          >
            <span class="version">v{write.version}</span>
            <span class="text">
              {clipped(contentOf(write), 400)}
              {write.op === "claim" && ` by ${actorName(actor)}`}
            </span>
          </button>
        ))}
        {writes.length === 0 && "not written yet"}
      </dd>
    </div>
  );
}

/** The record as it stood after the selected entry. */
export function Moment({ story, selected, onSelect }: Props) {
  const [entriesShown, setEntriesShown] = useState(3);
  const place = (selected && story.placeOf(selected.id)) ?? story.entries.length;
  const fields = story.fieldsAt(place, entriesShown);
  const onMore = () => setEntriesShown(entriesShown + 50);
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    // Beside the events the panel scrolls by itself. Below them, the whole page would move.
    if (!panel.current || panel.current.scrollHeight <= panel.current.clientHeight) return;
    const moved = CSS.escape(selected?.moved?.[0]?.field ?? "");
    const concerned = panel.current.querySelector(`dl > :has(.changed), [data-field="${moved}"]`);
    concerned?.scrollIntoView({ block: "nearest" });
  }, [selected]);
  return (
    <section ref={panel} class="card moment" aria-label="Record">
      <header>
        <h2>{selected ? "The record then" : "The record now"}</h2>
        {selected && <span class="muted">{dateAndTime(selected.time)}</span>}
      </header>
      {fields.length === 0 && <p class="muted">No write that you may see has been accepted.</p>}
      <dl>
        {fields.map((field) => (
          <Field key={field.name} {...{ field, selected, onSelect, onMore }} />
        ))}
      </dl>
    </section>
  );
}
