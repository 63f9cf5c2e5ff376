import { randomUUID } from "node:crypto";
import { Counter, type Registry } from "prom-client";
import { type AuditRecord, trailRecorded } from "../../schemas/audit-trail.ts";
import type { Origin } from "../../schemas/envelope.ts";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import { Appender, inspectStore, type Log, subjectOf } from "../../streams/index.ts";
import type { Caller } from "./identity.ts";
import { principalOf } from "./pseudonyms.ts";
import { trailText } from "./trail-text.ts";

type TrailService = "broker" | "mcp" | "gateway" | "minter" | "agents";

type Filled = "audit_event" | "logger" | "principal" | "on_behalf_of" | "args" | "result";

/** What a service says. `args`, `result` and `text` may be anything: the trail redacts them. */
export type Entry = Pick<AuditRecord, "event_type"> &
  Partial<Omit<AuditRecord, Filled>> & { args?: unknown; result?: unknown };

/** Whose call it is. A task's token ties it to the task, its session and its record. */
export interface Called {
  caller: Pick<Caller, "task">;
  origin: Origin;
}

/** Commands stop when AUDIT is full, so its end is kept from what any caller can make us write. */
const maxFullness = 0.8;

export async function assertRoom(log: Log): Promise<void> {
  const { bytes, quotaBytes } = await inspectStore(log, "AUDIT");
  if (!quotaBytes || bytes <= quotaBytes * maxFullness) return;
  const message = "what is left of AUDIT is kept for the broker; raise FLEETLOG_QUOTA_AUDIT";
  throw new FleetlogError("LOG_FULL", message);
}

const severities = new Map<string | undefined, AuditRecord["severity"]>([
  ["failed", "ERROR"],
  ["blocked", "WARNING"],
  ["rejected", "WARNING"],
  ["busy", "WARNING"],
  ["abandoned", "WARNING"],
]);

/** The one writer of the audit trail: to the AUDIT stream, and to `output` as lines of JSON. */
export class AuditTrail {
  readonly #appender: Appender;
  readonly #unlogged: Counter;
  #warnedMs = Number.NEGATIVE_INFINITY;
  #room: { checked: Promise<void>; atMs: number } | undefined;

  constructor(
    private readonly log: Log,
    metrics: Registry,
    private readonly salt: string,
    private readonly output?: { write(line: string): unknown },
  ) {
    this.#appender = new Appender(log, "AUDIT");
    this.#unlogged = new Counter({
      name: "fleetlog_audit_records_unlogged_total",
      help: "Audit records that the log did not confirm. They are on standard output.",
      registers: [metrics],
    });
  }

  /** Redacted, truncated and pseudonymised. */
  recordOf(service: TrailService, entry: Entry, { caller: { task }, origin }: Called): AuditRecord {
    const { event_type, timestamp = new Date().toISOString(), severity, ...rest } = entry;
    return {
      event_type,
      audit_event: event_type === "tool_execution_audit" ? undefined : event_type,
      severity: severity ?? severities.get(entry.status) ?? "INFO",
      timestamp,
      logger: `fleetlog.${service}`,
      ...rest,
      principal: principalOf(this.salt, origin.actor),
      on_behalf_of: origin.onbehalfof && principalOf(this.salt, origin.onbehalfof),
      session_id: task?.context ?? entry.session_id ?? "",
      task_id: task?.id ?? entry.task_id ?? "",
      record: entry.record ?? task?.record,
      message: trailText(entry.message, 1000),
      args: trailText(entry.args, 2000),
      result: trailText(entry.result, 2000),
      text: trailText(entry.text, 4000),
    };
  }

  print(record: AuditRecord): void {
    this.output?.write(`${JSON.stringify(record)}\n`);
  }

  /** Resolves once the log holds the record, and rejects if it may not. Prints it either way. */
  async write(
    service: TrailService,
    entry: Entry,
    called: Called,
    { id = randomUUID() as string, outcome }: { id?: string; outcome?: string } = {},
  ): Promise<void> {
    const data = this.recordOf(service, entry, called);
    this.print(data);
    const { record, cluster, namespace, workload } = data;
    try {
      if (service !== "broker") await this.#recentRoom();
      await this.#appender.append(subjectOf("AUDIT", service), {
        ...called.origin,
        ...{ id, source: `fleetlog/${service}`, type: trailRecorded, outcome, data },
        ...{ record, cluster, namespace, workload },
      });
    } catch (error) {
      this.#missed(error);
      throw error;
    }
  }

  /**
   * The two records of a call, which `about` is common to. `start` rejects if the log may not hold
   * its record; `end` never does, and may come without a start.
   */
  call(service: TrailService, called: Called, about: Entry) {
    const id = randomUUID();
    let origin = called.origin;
    const common = { ...about, request_id: about.request_id ?? id };
    return {
      start: (entry: Partial<Entry> = {}): Promise<void> => {
        origin = { ...origin, causationid: id };
        return this.write(service, { ...common, status: "started", ...entry }, called, { id });
      },
      /** `outcome` is `accepted`, or an error's code. */
      end: (outcome: string, entry: Partial<Entry>): Promise<void> =>
        this.write(service, { ...common, ...entry }, { ...called, origin }, { outcome }).catch(
          () => {},
        ),
    };
  }

  #recentRoom(): Promise<void> {
    const atMs = performance.now();
    if (!this.#room || atMs - this.#room.atMs > 1000)
      this.#room = { checked: assertRoom(this.log), atMs };
    return this.#room.checked;
  }

  #missed(error: unknown): void {
    this.#unlogged.inc();
    if (performance.now() - this.#warnedMs < 60_000) return;
    this.#warnedMs = performance.now();
    this.log.logger.warn(`audit records are not reaching the log: ${messageOf(error)}`);
  }
}
