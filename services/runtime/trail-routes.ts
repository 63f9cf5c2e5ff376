import { hash, randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { type SubmittedCall, SubmittedCalls } from "../../schemas/audit-trail.ts";
import { Refused } from "../../schemas/errors.ts";
import type { Log } from "../../streams/index.ts";
import { type AuditTrail, assertRoom, type Called } from "./audit-trail.ts";
import { callOf, type Http } from "./http.ts";
import { redactText } from "./redaction.ts";

const maxPerMinute = 1200;

/** Scoped by identity, so that nobody can end, or pre-empt, a call of somebody else's. */
function idOf(actor: string, type: SubmittedCall["event_type"], request: string): string {
  return hash("sha256", JSON.stringify([actor, type, request])).slice(0, 32);
}

function submit(trail: AuditTrail, call: SubmittedCall, { caller, origin }: Called) {
  const { args, result, ...names } = call;
  const { event_type, request_id = randomUUID() } = call;
  const ends = event_type === "tool_call_end";
  const status = call.status ?? (ends ? "completed" : "started");
  const redacted = Object.entries(names).map(([key, name]) => [
    key,
    typeof name === "string" ? redactText(name) : name,
  ]);
  const entry = { ...(Object.fromEntries(redacted) as typeof names), status, args, result };
  const caused = {
    ...origin,
    correlationid: origin.correlationid ?? (entry.task_id || undefined),
    causationid: ends ? idOf(origin.actor, "tool_call_start", request_id) : undefined,
  };
  const id = idOf(origin.actor, event_type, request_id);
  return trail.write("agents", entry, { caller, origin: caused }, { id });
}

/** Where agents that run elsewhere record their own tool calls. */
export function trailRoutes(http: Http, log: Log, trail: AuditTrail): void {
  const minutes = new LRUCache<string, { records: number }>({ max: 10_000, ttl: 60_000 });
  const spend = (identity: string, records: number) => {
    const minute = minutes.get(identity) ?? { records: 0 };
    if (minute.records === 0) minutes.set(identity, minute);
    if (minute.records + records > maxPerMinute) {
      throw new Refused({
        error: "OVERLOADED",
        message: `an identity may submit ${maxPerMinute} records a minute`,
        retry_after_seconds: Math.max(1, Math.ceil(minutes.getRemainingTTL(identity) / 1000)),
      });
    }
    minute.records += records;
  };
  const schema = {
    summary: "Add the caller's own tool calls to the audit trail",
    body: SubmittedCalls,
    response: { 200: z.object({ recorded: z.int() }) },
  };
  http.post("/v1/tool-calls", { schema }, async (request) => {
    const { caller, body } = request;
    const called = callOf(request);
    spend(caller.identity, body.records.length);
    await assertRoom(log);
    await Promise.all(body.records.map((call) => submit(trail, call, called)));
    return { recorded: body.records.length };
  });
}
