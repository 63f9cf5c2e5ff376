import { isHistoryEvent, recordArchived, recordWritten } from "../../schemas/record-events.ts";
import {
  type Log,
  lastSequence,
  readCommits,
  stampSlackMs,
  subjectOf,
} from "../../streams/index.ts";
import type { Closure } from "./decide.ts";
import { triageActor } from "./kind.ts";
import { incidentClass, type TriageState } from "./state.ts";

const subject = subjectOf("RECORDS", incidentClass);

/** Finds in the log the incidents whose records have been resolved or archived, by anyone. */
export class Closures {
  #after: number | undefined;

  constructor(private readonly log: Log) {}

  /** Those since the last call. None that was acknowledged before this call is missed. */
  async next(state: TriageState | undefined): Promise<Closure[]> {
    const until = await lastSequence(this.log, "RECORDS", subject);
    const after = this.#after;
    this.#after = until;
    if (!state || after === until) return [];
    // The first time, nothing before the oldest open incident can matter.
    const openedMs = Array.from(state.incidents, ([, { openedAt }]) => Date.parse(openedAt));
    const sinceMs = openedMs.reduce((a, b) => Math.min(a, b), Date.now()) - stampSlackMs;
    const closures: Closure[] = [];
    for await (const { items } of readCommits(this.log, "RECORDS", {
      filter: subject,
      after,
      sinceMs,
      until,
    })) {
      for (const event of items.flatMap((commit) => commit.decode())) {
        if (event instanceof Error || !isHistoryEvent(event)) continue;
        const resolves =
          event.type === recordWritten &&
          event.data.field === "status" &&
          event.data.value === "resolved";
        if (!resolves && event.type !== recordArchived) continue;
        closures.push({
          record: event.record,
          time: event.time,
          byTriage: event.actor === triageActor,
        });
      }
    }
    return closures;
  }
}
