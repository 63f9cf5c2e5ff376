import type { TimelineEntry } from "../../../../schemas/timeline.ts";
import { type Layout, rowHeight } from "./layout.ts";
import type { Relation, Story } from "./story.ts";

const nodeRadius = 5.5;
const bend = 7;

interface Point {
  x: number;
  y: number;
}

/** Runs up between two lanes and turns in to its target, so that it crosses no other mark. */
function arrowPath(from: Point, to: Point, relation: Relation) {
  const side = from.x > to.x ? 1 : -1;
  const gutter = to.x + side * (relation === "stale" ? 21 : 15);
  const out = Math.sign(gutter - from.x);
  const up = Math.sign(to.y - from.y);
  const tip = to.x + side * (nodeRadius + 1.5);
  return {
    line:
      `M${from.x} ${from.y}H${gutter - out * bend}Q${gutter} ${from.y} ${gutter} ${from.y + up * bend}` +
      `V${to.y - up * bend}Q${gutter} ${to.y} ${tip + side * 4} ${to.y}`,
    head: `M${tip} ${to.y}l${side * 6} -3.5v7z`,
  };
}

function Mark({ entry, at: { x, y } }: { entry: TimelineEntry; at: Point }) {
  if (entry.failed) {
    return (
      <g class="mark failed">
        <circle cx={x} cy={y} r={8.5} />
        <path d={`M${x - 3} ${y - 3}l6 6m0 -6l-6 6`} />
      </g>
    );
  }
  if (entry.write) return <circle class="mark" cx={x} cy={y} r={nodeRadius} />;
  return <rect class="mark input" x={x - 4.5} y={y - 4.5} width={9} height={9} rx={2} />;
}

interface Props {
  story: Story;
  layout: Layout;
  first: number;
  shown: readonly TimelineEntry[];
  selected?: TimelineEntry;
}

/** The marks and arrows of the rows in view, and the selected entry's arrows wherever it is. */
export function Graph({ story, layout, first, shown, selected }: Props) {
  const pointOf = (entry: TimelineEntry | undefined): Point | undefined => {
    const row = entry && layout.rowOf(entry.id);
    if (!entry || row === undefined) return undefined;
    const near = Math.max(-2, Math.min(shown.length + 1, row - first));
    return { x: layout.x(entry.actor), y: (near + 0.5) * rowHeight };
  };
  const arrowsOf = (entry: TimelineEntry) =>
    Array.from(story.sourcesOf(entry), ([id, relation]) => {
      const [from, to] = [pointOf(entry), pointOf(story.entry(id))];
      // A refused write did not rest on what replaced its premise.
      if (!from || !to || from.y === to.y || relation === "moved") return null;
      const { line, head } = arrowPath(from, to, relation);
      const chosen = entry === selected || id === selected?.id;
      return (
        <g
          key={id}
          class={`arrow ${relation} ${chosen ? "chosen" : ""}`}
          data-from={entry.id}
          data-to={id}
        >
          <path d={line} />
          <path d={head} class="head" />
        </g>
      );
    });
  const onTop = (entry: TimelineEntry) => (entry === selected ? 2 : Number(entry.failed));
  const drawn = [...new Set(selected ? [...shown, selected] : shown)];
  return (
    <svg class="graph" width={layout.width} height={shown.length * rowHeight} aria-hidden="true">
      {layout.actors.map((actor) => (
        <path
          key={actor}
          class="lane hued"
          style={layout.colour(actor)}
          d={`M${layout.x(actor)} 0v${shown.length * rowHeight}`}
        />
      ))}
      {drawn
        .sort((a, b) => onTop(a) - onTop(b))
        .map((entry) => (
          <g key={entry.id}>{arrowsOf(entry)}</g>
        ))}
      {shown.map((entry) => (
        <g key={entry.id} class="hued" style={layout.colour(entry.actor)}>
          <Mark entry={entry} at={pointOf(entry) as Point} />
        </g>
      ))}
    </svg>
  );
}
