import { setTimeout as sleep } from "node:timers/promises";
import { Cron } from "croner";
import {
  type AuditStream,
  auditDue,
  auditScheduled,
  type ScheduleFact,
} from "../../../schemas/audit-streams.ts";
import {
  type AggregateKind,
  type Aggregates,
  subjectOf,
  type Table,
} from "../../../streams/index.ts";

export const shard = "0";
const origin = { actor: "fleetlog:audit-schedule" };

/** A timer does not count the time that a machine is suspended. */
const maxSleepMs = 60_000;

export type Slot = ScheduleFact["data"];

interface ScheduleState {
  /** By stream: its last slot that the log knows. */
  reached: Table<string>;
}

/**
 * Every replica reports each stream's latest slot, and only a new one is due. So a slot comes due
 * once, an outage of any length leads to one run, and a new install waits for its first slot.
 */
export const scheduleKind: AggregateKind<ScheduleState, Slot, ScheduleFact, null> = {
  name: "audit-schedule",
  stream: "DECISIONS",
  prefix: subjectOf("DECISIONS", "audit-schedule"),
  stateVersion: 1,
  initial: () => ({ reached: new Map() }),
  decide({ reached }, data) {
    const last = reached.get(data.audit);
    if (last === undefined) return { facts: [{ type: auditScheduled, data }], result: null };
    return { facts: data.slot > last ? [{ type: auditDue, data }] : [], result: null };
  },
  evolve({ reached }, { data }) {
    reached.set(data.audit, data.slot);
  },
};

export type Schedule = Aggregates<ScheduleState, Slot, ScheduleFact, null>;

export async function reachedSlot(schedule: Schedule, audit: string): Promise<string | undefined> {
  return (await schedule.read(shard))?.state.reached.get(audit);
}

export function slotsAround(pattern: string, now: Date): { latest: string; nextMs: number } {
  const cron = new Cron(pattern, { utcOffset: 0 });
  // Croner gives a slot in the same second only once that second is under way.
  const [latest = new Date(0)] = cron.previousRuns(1, new Date(now.getTime() + 1));
  return {
    latest: latest.toISOString(),
    nextMs: cron.nextRun(now)?.getTime() ?? Number.POSITIVE_INFINITY,
  };
}

/** Reports each slot as it comes, until `signal` fires or the log fails. */
export async function keepTime(
  schedule: Schedule,
  streams: readonly AuditStream[],
  signal: AbortSignal,
): Promise<never> {
  for (;;) {
    let wakeMs = Date.now() + maxSleepMs;
    for (const { id: audit, cron = "" } of streams) {
      const { latest: slot, nextMs } = slotsAround(cron, new Date());
      if (schedule.peek(shard)?.state.reached.get(audit) !== slot)
        await schedule.execute(shard, { audit, slot }, origin);
      wakeMs = Math.min(wakeMs, nextMs);
    }
    await sleep(Math.max(1, wakeMs - Date.now()), undefined, { signal });
  }
}
