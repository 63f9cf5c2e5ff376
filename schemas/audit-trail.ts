import { z } from "zod";
import type { Fact, Position } from "./envelope.ts";

/** On AUDIT. Its data is an `AuditRecord`. */
export const trailRecorded = "fleetlog.trail.recorded.v1";
/** How far into the gateway's decisions the chat turns have been recorded. */
export const trailAdvanced = "fleetlog.trail.advanced.v1";

const agentEventTypes = [
  "tool_call_start",
  "tool_call_end",
  "approval_request",
  "approval_response",
] as const;

export type AuditEventType =
  | (typeof agentEventTypes)[number]
  | "tool_execution_audit"
  | "gateway_dispatch"
  | "chat_message_start"
  | "chat_message_step"
  | "chat_message_end";

export type CommandStatus =
  "started" | "completed" | "blocked" | "rejected" | "failed" | "abandoned" | "busy";

/** One line of the trail. */
export interface AuditRecord {
  event_type: AuditEventType;
  /** The same as `event_type`, on every record but the broker's. */
  audit_event?: AuditEventType;
  severity: "INFO" | "WARNING" | "ERROR";
  timestamp: string;
  /** `fleetlog.SERVICE`, where the service is also the subject's second token. */
  logger: string;
  /** Who acted: a key, a ServiceAccount or a service by name, and a person by pseudonym. */
  principal: string;
  on_behalf_of?: string;
  /** Empty outside any session. */
  session_id: string;
  task_id: string;
  /** Shared by the records that start and end a call. */
  request_id?: string;
  tool?: string;
  subcommand?: string;
  status?: string;
  rule?: string;
  pod?: string;
  platform?: string;
  exit_code?: number;
  duration_ms?: number;
  message?: string;
  args?: string;
  result?: string;
  text?: string;
  record?: string;
  cluster?: string;
  namespace?: string;
  workload?: string;
}

export type TrailFact =
  | Fact<typeof trailRecorded, AuditRecord>
  | Fact<typeof trailAdvanced, { log_id: string; through: Position }>;

const Name = z.string().regex(/^[!-~]{1,200}$/, "expected up to 200 ASCII characters, no spaces");
const NameOrNone = z.union([Name, z.literal("")], "expected up to 200 ASCII characters, no spaces");

/** Other keys are ignored, so that a line of kube-agents' audit.jsonl can be sent as it is. */
const SubmittedCall = z.object({
  event_type: z.enum(agentEventTypes).default("tool_call_end"),
  tool: Name,
  status: z
    .string()
    .regex(/^[a-z_-]{1,32}$/, "expected a word such as started, completed or failed")
    .optional(),
  request_id: Name.optional().describe("Pairs a start with its end, and makes a repeat harmless."),
  timestamp: z.iso.datetime({ offset: true }).optional(),
  task_id: NameOrNone.optional(),
  session_id: NameOrNone.optional(),
  duration_ms: z.number().min(0).max(1e12).optional(),
  args: z.unknown().optional(),
  result: z.unknown().optional(),
  record: Name.optional(),
  cluster: Name.optional(),
  namespace: Name.optional(),
  workload: Name.optional(),
});
export type SubmittedCall = z.output<typeof SubmittedCall>;

export const SubmittedCalls = z.strictObject({ records: z.array(SubmittedCall).min(1).max(100) });
