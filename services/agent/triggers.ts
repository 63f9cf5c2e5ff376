import { agentIdentity } from "../../schemas/agent.ts";
import type { Effect } from "../../schemas/effects.ts";
import type { Envelope, Origin } from "../../schemas/envelope.ts";
import { type RecordEvent, recordWritten } from "../../schemas/record-events.ts";
import { type Merged, suggestionMerged } from "../../schemas/suggestions.ts";
import { Appender, type ReactorKind, subjectOf } from "../../streams/index.ts";
import type { Runtime } from "../runtime/service.ts";
import { appendMessage } from "../runtime/tasks.ts";
import type { Instructions } from "./instructions.ts";

type Errand = Effect<{ text: string }>;

/** What the agent does unasked. It can then read clusters, and has only its own roles in records. */
export function triggers(
  { log, config }: Runtime,
  instructions: Instructions,
): ReactorKind<Errand["input"]>[] {
  const appender = new Appender(log, "CHAT");
  const ensure = (
    { key, target: record, input }: Errand,
    _: AbortSignal,
    __: number,
    origin: Origin,
  ) => {
    const { causationid, traceparent } = origin;
    return appendMessage(
      appender,
      `system/${key}`,
      { actor: agentIdentity, causationid, traceparent },
      {
        conversation: `system:${record}`,
        address: { platform: "system", channel: record },
        text: input.text,
        grants: ["exec"],
        record,
      },
    );
  };
  const diagnose = (envelope: Envelope): Errand[] => {
    const event = envelope as RecordEvent;
    if (event.type !== recordWritten || !event.data.starts) return [];
    return [
      {
        key: `diagnose/${event.record}`,
        target: event.record,
        input: { text: instructions.diagnose },
      },
    ];
  };
  const check = ({ id, record, data }: Envelope): Errand[] => {
    const { url, commit, paths } = data as Merged;
    const facts = JSON.stringify({ url, commit, paths: paths.slice(0, 50) });
    const delayMs = config.agent.FLEETLOG_AGENT_CHECK_SECONDS * 1000;
    const input = { text: `${instructions.merged}\n\n${facts}` };
    return record ? [{ key: `merged/${id}`, target: record, input, delayMs }] : [];
  };
  const diagnoses = {
    name: "diagnoses",
    stream: "RECORDS",
    filter: subjectOf("RECORDS", "incidents"),
    types: [recordWritten],
    plan: diagnose,
  } as const;
  const checks = {
    name: "merge-checks",
    stream: "DECISIONS",
    filter: subjectOf("DECISIONS", "suggestions", "0"),
    types: [suggestionMerged],
    plan: check,
  } as const;
  return [...(config.agent.FLEETLOG_AGENT_DIAGNOSE ? [diagnoses] : []), checks].map((kind) => ({
    ...kind,
    ensure,
  }));
}
