import type { ClassSpec } from "../../schemas/classes.ts";
import { parseOrThrow } from "../../schemas/errors.ts";
import { Point, RecordName } from "../../schemas/forensics.ts";
import { splitRecord } from "../../schemas/names.ts";
import { type ClassDefinition, classDefined, isHistoryEvent } from "../../schemas/record-events.ts";
import type { HistoryEntry, PastRecord } from "../../schemas/record-views.ts";
import { TimelineFilter, type Why, WhyQuery } from "../../schemas/timeline.ts";
import { ForensicsVariables } from "../../schemas/variables/forensics.ts";
import { linkerOf } from "../../services/forensics/timeline/links.ts";
import { scanning } from "../../services/forensics/timeline/store.ts";
import { type Story, timelineOf } from "../../services/forensics/timeline/timeline.ts";
import { whyOf } from "../../services/forensics/timeline/why.ts";
import type { Placed } from "../../services/records/history.ts";
import { pastView } from "../../services/records/past.ts";
import { Rights } from "../../services/records/rights.ts";
import { historyView } from "../../services/records/views.ts";
import { ExportFile } from "./export-file.ts";
import type { Archive } from "./source.ts";

/** What the server answers, from a file and by the server's own functions. */
export class Offline implements Archive {
  readonly #file: ExportFile;
  readonly #store = scanning(() => this.#file.events());
  readonly #linker;

  constructor(path: string) {
    this.#file = new ExportFile(path);
    const set = Object.entries(process.env).filter(([, value]) => value);
    this.#linker = linkerOf(parseOrThrow(ForensicsVariables, Object.fromEntries(set)));
  }

  timeline(record: string, filter: object): Promise<Story> {
    return timelineOf(this.#store, record, parseOrThrow(TimelineFilter, filter), this.#linker);
  }

  why(query: object): Promise<Why> {
    return whyOf(this.#store, parseOrThrow(WhyQuery, query), this.#linker);
  }

  async past(record: string, at: string | undefined): Promise<PastRecord> {
    const point = at === undefined ? Number.POSITIVE_INFINITY : parseOrThrow(Point, at);
    const { placed, rights } = await this.#read(record);
    return pastView(record, placed, point, rights);
  }

  async history(record: string): Promise<HistoryEntry[]> {
    const { placed, rights } = await this.#read(record);
    return placed.flatMap(({ event, position }) => historyView(event, position, rights) ?? []);
  }

  async spec(record: string): Promise<ClassSpec> {
    return (await this.#read(record)).rights.spec;
  }

  /** Whoever has the file can read all of it. */
  async #read(record: string): Promise<{ placed: Placed[]; rights: Rights }> {
    const { className } = splitRecord(parseOrThrow(RecordName, record));
    const placed: Placed[] = [];
    let spec: ClassSpec | undefined;
    for await (const events of this.#file.events()) {
      for (const event of events) {
        if (event.stream !== "RECORDS") continue;
        const defined = event.type === classDefined ? (event.data as ClassDefinition) : undefined;
        if (defined?.name === className) spec = defined.spec;
        if (event.record !== record || !isHistoryEvent(event)) continue;
        placed.push({ event, position: { sequence: event.sequence, index: event.index } });
      }
    }
    if (!spec || placed.length === 0) throw new Error(`${this.#file.path} has no record ${record}`);
    return { placed, rights: new Rights(spec, { identity: "", grants: ["forensics"] }) };
  }
}
