import type { FixRequest, Memory, Report, Run, Tracked } from "../../schemas/audits.ts";
import { later } from "../../schemas/time.ts";
import type { Table } from "../../streams/index.ts";

export interface Head {
  /** `task` is the gateway task that it was given to, and `at` the report being written. */
  run?: Run & { slot?: string; task?: string; at?: string };
  /** The last scheduled time that a run was started for. */
  slot?: string;
  /** Of the last report that was begun. */
  at?: string;
  report?: Report;
  /** The clusters whose findings the next run drops. */
  retired?: string[];
}

/** One audit stream. */
export interface AuditState {
  /** One row. */
  head: Table<Head>;
  findings: Table<Tracked>;
  /** The content of each fix file, by path. */
  fixes: Table<string>;
  /** A report takes many commits, and waits in these two until the last. */
  stagedFindings: Table<Tracked>;
  stagedFixes: Table<{ content: string | null }>;
  /** By repository, in lower case. */
  memories: Table<Memory>;
  requests: Table<FixRequest>;
}

export function initialState(): AuditState {
  return {
    head: new Map(),
    findings: new Map(),
    fixes: new Map(),
    stagedFindings: new Map(),
    stagedFixes: new Map(),
    memories: new Map(),
    requests: new Map(),
  };
}

export function headOf(state: AuditState): Head {
  return state.head.get("") ?? {};
}

export function runInFlight(state: AuditState, time: string): Head["run"] {
  const { run } = headOf(state);
  return run && run.expires_at > time ? run : undefined;
}

export function memoryOf(state: AuditState, repository: string): Memory | undefined {
  return state.memories.get(repository.toLowerCase());
}

export function valuesOf<Value>(table: Table<Value>): Value[] {
  return Array.from(table, ([, value]) => value);
}

export function isOpen({ standing }: Tracked): boolean {
  return standing === "seen" || standing === "held" || standing === "unchecked";
}

/** Those of the last run that resolved any. */
export function lastResolved(findings: readonly Tracked[]): Tracked[] {
  const resolved = findings.filter(({ standing }) => standing === "resolved");
  const last = resolved.reduce((latest, { since }) => later(latest, since), "");
  return resolved.filter(({ since }) => since === last);
}
