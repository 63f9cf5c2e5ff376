import { elapsedMs } from "../../schemas/time.ts";
import type { DigestLine, Mute, Severity, Suspect } from "../../schemas/triage.ts";
import type { FeedCursor, Table } from "../../streams/index.ts";

export const incidentClass = "incidents";

/** An Event older than this is not acted on, so its repeats need not be remembered much longer. */
export const staleMs = 2 * 3_600_000;
const rememberMs = 3 * 3_600_000;

export interface Incident {
  cluster: string;
  family: string;
  severity: Severity;
  openedAt: string;
  /** When one of its suspects was last sighted. */
  sightedAt: string;
  /** How many of its suspects have not recovered, and since when that has been none. */
  failing: number;
  wellSince?: string;
  /** The workloads and families that have a symptom in the record. */
  topics: readonly string[];
  /** Symptoms written, of any kind. */
  notes: number;
  toldRecovery?: true;
  followedUp?: true;
}

export interface TriageState {
  /** By Event or alert: the last state of it that was decided on. */
  seen: Table<{ count: number; time: string; at: string }>;
  suspects: Table<Suspect>;
  /** The open ones, by record. */
  incidents: Table<Incident>;
  /** The incident that a workload, registry or node last led to, which may have ended. */
  causes: Table<string>;
  /** By pod: what the autoscaler said. */
  scaleUps: Table<{ granted: boolean; at: string }>;
  mutes: Table<Mute>;
  /** Warnings held back since the last digest, by topic. */
  digest: Table<DigestLine & { since: string }>;
  /** By UTC day: warnings that opened an incident. */
  warnings: Table<number>;
  cursor: Table<FeedCursor>;
}

export function initialState(): TriageState {
  return {
    seen: new Map(),
    suspects: new Map(),
    incidents: new Map(),
    causes: new Map(),
    scaleUps: new Map(),
    mutes: new Map(),
    digest: new Map(),
    warnings: new Map(),
    cursor: new Map(),
  };
}

/** One that belongs to no open incident is forgotten after a while. */
export function suspectAt(state: TriageState, key: string, time: string): Suspect | undefined {
  const suspect = state.suspects.get(key);
  if (!suspect) return undefined;
  const kept =
    state.incidents.get(suspect.incident) || elapsedMs(suspect.sightedAt, time) < rememberMs;
  return kept ? suspect : undefined;
}

export function compact(state: TriageState, time: string): void {
  for (const table of [state.seen, state.scaleUps]) {
    for (const [key, { at }] of table) if (elapsedMs(at, time) > rememberMs) table.delete(key);
  }
  for (const [key] of state.suspects) if (!suspectAt(state, key, time)) state.suspects.delete(key);
  for (const [cause, record] of state.causes)
    if (!state.incidents.get(record)) state.causes.delete(cause);
  for (const [id, { until }] of state.mutes)
    if (elapsedMs(until, time) > rememberMs) state.mutes.delete(id);
  for (const [day] of state.warnings)
    if (elapsedMs(day, time) > 3 * 86_400_000) state.warnings.delete(day);
}
