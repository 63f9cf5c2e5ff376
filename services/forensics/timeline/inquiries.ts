import { setTimeout as sleep } from "node:timers/promises";
import { type Position, PositionText, type StreamName } from "../../../schemas/envelope.ts";
import { FleetlogError, hasCode } from "../../../schemas/errors.ts";
import { splitRecord } from "../../../schemas/names.ts";
import {
  maxTimelineEntries,
  type Timeline,
  TimelineFilter,
  type TimelineQuery,
  type Why,
  type WhyQuery,
} from "../../../schemas/timeline.ts";
import type { Runtime } from "../../runtime/service.ts";
import { bounded } from "../bounded.ts";
import { catchUp } from "../caught-up.ts";
import { linkerOf } from "./links.ts";
import { definitionsOf, postgresStore, reachOf } from "./postgres.ts";
import { formatReach, parseReach, recording, scanning, upTo } from "./store.ts";
import { type Story, timelineOf } from "./timeline.ts";
import { whyOf } from "./why.ts";

/** In an outage, an answer that says it may be behind is better than one that is late. */
const patienceMs = 5000;
const minPollMs = 200;
/** One who waits for news may keep the server busy for this share of the time. */
const pollShare = 1 / 10;

/** Timelines and causes, from the read models. */
export class Inquiries {
  readonly #admit = bounded("timelines", 4, 252);
  readonly #pool;
  readonly #linker;

  constructor(private readonly runtime: Runtime) {
    this.#pool = runtime.database().pool;
    this.#linker = linkerOf(runtime.config.forensics);
  }

  async timeline(record: string, query: TimelineFilter & { after?: string }): Promise<Timeline> {
    const current = await catchUp(this.runtime.log, this.#pool, patienceMs);
    return this.#admit(async () => {
      const reach = await reachOf(this.#pool);
      const { store, found } = recording(upTo(reach, postgresStore(this.#pool)));
      const story = await timelineOf(store, record, query, this.#linker);
      const whole = { ...story, withdrawn: [], current, cursor: formatReach(reach) };
      if (query.after === undefined) return whole;
      const events = found();
      const then = upTo(
        parseReach(query.after),
        scanning(() => [events]),
      );
      const sent = idsIn(await timelineOf(then, record, query, () => []).catch(nothingYet));
      const entries = story.entries.filter(({ id }) => !sent.has(id));
      return { ...whole, entries, withdrawn: [...sent.difference(idsIn(story))] };
    });
  }

  async awaitNews(record: string, query: TimelineQuery, ended: AbortSignal): Promise<Timeline> {
    const untilMs = performance.now() + query.wait_seconds * 1000;
    for (;;) {
      const startMs = performance.now();
      const timeline = await this.timeline(record, query);
      const changes = timeline.entries.length + timeline.withdrawn.length;
      if (query.after === undefined || changes > 0) return timeline;
      const pauseMs = Math.max(minPollMs, (performance.now() - startMs) / pollShare);
      do {
        const leftMs = untilMs - performance.now();
        if (leftMs <= 0 || ended.aborted) return timeline;
        await sleep(Math.min(pauseMs, leftMs), undefined, { signal: ended }).catch(() => {});
      } while (formatReach(await this.#admit(() => reachOf(this.#pool))) === timeline.cursor);
    }
  }

  /** Its whole timeline, and the history and class of each record that is written or cited in it. */
  async placesOf(record: string): Promise<(Position & { stream: StreamName })[]> {
    await catchUp(this.runtime.log, this.#pool);
    const limit = maxTimelineEntries;
    const everything = TimelineFilter.parse({ all: true, limit });
    const { entries, truncated } = await this.timeline(record, everything);
    const named = entries.flatMap((entry) => [
      entry.stream === "RECORDS" ? (entry.record ?? record) : record,
      ...[...(entry.premises ?? []), ...(entry.evidence ?? [])].map(
        (cited) => cited.record || record,
      ),
    ]);
    const values = [...new Set(named)];
    const histories = await postgresStore(this.#pool)({ by: "record", values, limit });
    if (truncated || histories.length === limit) {
      throw new FleetlogError("TOO_LARGE", `${record} has over ${limit} events; export a range`);
    }
    return [
      ...entries.map(({ stream, position }) => ({ stream, ...PositionText.parse(position) })),
      ...histories.filter(({ stream }) => stream === "RECORDS"),
      ...(await definitionsOf(
        this.#pool,
        values.map((name) => splitRecord(name).className),
      )),
    ];
  }

  async why(query: WhyQuery): Promise<Why> {
    await catchUp(this.runtime.log, this.#pool, patienceMs);
    return this.#admit(() => whyOf(postgresStore(this.#pool), query, this.#linker));
  }
}

function idsIn({ entries }: Pick<Story, "entries">): Set<string> {
  return new Set(entries.map(({ id }) => id));
}

function nothingYet(error: unknown): Pick<Story, "entries"> {
  if (hasCode(error, "NOT_FOUND")) return { entries: [] };
  throw error;
}
