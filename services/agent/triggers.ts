import { agentIdentity } from "../../schemas/agent.ts";
import type { Effect } from "../../schemas/effects.ts";
import type { Envelope, Origin } from "../../schemas/envelope.ts";
import { type RecordEvent, recordWritten } from "../../schemas/record-events.ts";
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
  const diagnoses = {
    name: "diagnoses",
    stream: "RECORDS",
    filter: subjectOf("RECORDS", "incidents"),
    types: [recordWritten],
    plan: diagnose,
    ensure,
  } as const;
  return config.agent.FLEETLOG_AGENT_DIAGNOSE ? [diagnoses] : [];
}
