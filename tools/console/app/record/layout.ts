import type { TimelineEntry } from "../../../../schemas/timeline.ts";

export const rowHeight = 30;

/** No red among them: that is for refusals. */
const hues = [255, 165, 305, 75, 205, 125, 280, 335];

/** Where each entry that passes the filter is drawn, in pixels. */
export class Layout {
  readonly #laneWidth: number;
  readonly #rows: Map<string, number>;
  readonly #lanes: Map<string, number>;

  constructor(
    readonly actors: readonly string[],
    readonly entries: readonly TimelineEntry[],
  ) {
    this.#laneWidth = Math.max(26, Math.min(44, Math.floor(280 / actors.length)));
    this.#rows = new Map(entries.map(({ id }, row) => [id, row]));
    this.#lanes = new Map(actors.map((actor, lane) => [actor, lane]));
  }

  get width(): number {
    return this.#laneWidth * this.actors.length;
  }

  rowOf(id: string): number | undefined {
    return this.#rows.get(id);
  }

  x(actor: string): number {
    return ((this.#lanes.get(actor) ?? 0) + 0.5) * this.#laneWidth;
  }

  /** For an element of the class `hued`. */
  colour(actor: string): { "--hue": number | undefined } {
    return { "--hue": hues[(this.#lanes.get(actor) ?? 0) % hues.length] };
  }
}
