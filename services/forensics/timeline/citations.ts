import type { LoggedEvent } from "../../../schemas/envelope.ts";
import { parsePremise, splitRecord } from "../../../schemas/names.ts";
import { recordWritten } from "../../../schemas/record-events.ts";
import type { Citation, TimelineEntry } from "../../../schemas/timeline.ts";
import { Moved } from "../../../schemas/writes.ts";
import { at, listAt, textAt } from "./data.ts";

/** A version of a field of a record, as one event names it. */
interface Cited {
  text: string;
  record: string;
  field: string;
  version: number;
}

const LooseMoved = Moved.extend({ current_evidence: Moved.shape.current_evidence.default(null) });

function wordsOf(event: LoggedEvent): string[] {
  const evidence = event.stream === "RECORDS" ? textAt(event.data, "evidence") : "";
  return evidence ? evidence.split(/[\s,;()[\]"'`]+/).map((word) => word.replace(/\.$/, "")) : [];
}

function cited(record: string | undefined, texts: unknown[]): Cited[] {
  return texts.flatMap((text) => {
    if (!record || typeof text !== "string" || !/^[\w.:/-]{1,300}@\d{1,15}$/.test(text)) return [];
    const { id, field, version } = parsePremise(text);
    const owner = id === undefined ? record : `${splitRecord(record).className}/${id}`;
    return [{ text, record: owner, field, version }];
  });
}

/** A write cites in `based_on`, and a suggestion in its `citation`. */
function premisesOf({ record, data }: LoggedEvent): Cited[] {
  return cited(record, listAt(at(data, "citation") ?? data, "based_on"));
}

function movedOf({ data }: LoggedEvent): Moved[] {
  const listed = listAt(at(data, "refusal") ?? data, "moved");
  return listed.flatMap((one) => LooseMoved.safeParse(one).data ?? []);
}

/** The events that a write's evidence names as `event ID`. */
export function citedEvents(event: LoggedEvent): string[] {
  return wordsOf(event).filter((_, index, words) => words[index - 1] === "event");
}

/** The records whose writes it may cite. */
export function citedRecords(event: LoggedEvent): string[] {
  const all = [...premisesOf(event), ...cited(event.record, wordsOf(event))];
  return [...all.map(({ record }) => record), ...(event.record ? [event.record] : [])];
}

/** Turns what events cite into the ids of the events that it means. */
export class Citations {
  readonly #writes = new Map<string, string>();
  readonly #known = new Map<string, LoggedEvent>();

  learn(events: Iterable<LoggedEvent>): void {
    for (const event of events) {
      this.#known.set(event.id, event);
      const { stream, type, record, data } = event;
      // A renewal keeps the version of its claim.
      if (stream !== "RECORDS" || type !== recordWritten || at(data, "op") === "renew") continue;
      this.#writes.set(`${record}/${at(data, "field")}@${at(data, "version")}`, event.id);
    }
  }

  event(id: string | null | undefined): LoggedEvent | undefined {
    return id ? this.#known.get(id) : undefined;
  }

  /** Takes `CLASS/ID/FIELD@VERSION`. */
  write(name: string): LoggedEvent | undefined {
    return this.event(this.#writes.get(name));
  }

  of(event: LoggedEvent): Pick<TimelineEntry, "premises" | "evidence" | "moved"> {
    // A write that is refused may cite a version that is only made later.
    const idOf = (record: string | undefined, field: string, version: number) => {
      const write = this.write(`${record}/${field}@${version}`);
      return write && write.time <= event.time && write.id !== event.id ? write.id : null;
    };
    const resolve = ({ text, record, field, version }: Cited): Citation => ({
      text,
      id: idOf(record, field, version),
      record,
    });
    const evidence = [
      // Evidence is free text, where `image@2` may be no citation at all.
      ...cited(event.record, wordsOf(event))
        .map(resolve)
        .filter(({ id }) => id),
      ...citedEvents(event)
        .filter((id) => this.#known.has(id))
        .map((id) => ({ text: `event ${id}`, id, record: event.record ?? "" })),
    ];
    const moved = movedOf(event).map((one) => ({
      ...one,
      id: idOf(one.record ?? event.record, one.field, one.current_version),
    }));
    const some = <T>(items: T[]) => (items.length > 0 ? items : undefined);
    return {
      premises: some(premisesOf(event).map(resolve)),
      evidence: some(evidence),
      moved: some(moved),
    };
  }
}
