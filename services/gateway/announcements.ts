import { type GatewayConfig, noticeRaised } from "../../schemas/chat.ts";
import type { Effect } from "../../schemas/effects.ts";
import type { Envelope, Stored } from "../../schemas/envelope.ts";
import { type RecordEvent, recordWritten } from "../../schemas/record-events.ts";
import { incidentOpened, type TriageFact, triageDigested } from "../../schemas/triage.ts";
import { type ReactorKind, subjectOf } from "../../streams/index.ts";
import { redactText } from "../runtime/redaction.ts";
import type { Conversations } from "./conversations.ts";
import type { Announcement } from "./decide.ts";

const maxValueLength = 500;

type Said = Pick<Announcement, "text" | "opens" | "record">;

function fromTriage(envelope: Envelope): Said | undefined {
  const event = envelope as Stored<TriageFact>;
  if (event.type === incidentOpened) {
    return {
      record: event.record,
      opens: true,
      text: `${event.record} (${event.data.severity}): ${event.data.text}`,
    };
  }
  if (event.type !== triageDigested) return undefined;
  const { lines, more } = event.data;
  const rest = more > 0 ? [`and ${more} more`] : [];
  return {
    opens: true,
    text: [
      "Warnings past today's cap:",
      ...lines.map(({ text, count }) => `${count}× ${text}`),
      ...rest,
    ].join("\n"),
  };
}

function fromNotice({ record, data }: Envelope): Said {
  return { record, text: redactText((data as { text: string }).text) };
}

function fromRecord(envelope: Envelope): Said | undefined {
  const event = envelope as RecordEvent;
  if (event.type !== recordWritten || ["ack", "renew"].includes(event.data.op)) return undefined;
  const {
    record,
    actor,
    data: { op, field, value, version, starts },
  } = event;
  // Record values are stored as written, and a channel has more readers than the log.
  const shown = redactText(typeof value === "string" ? value : JSON.stringify(value ?? op)).slice(
    0,
    maxValueLength,
  );
  if (
    actor !== "fleetlog:triage" ||
    (version > 1 && field !== "affected_service") ||
    op === "checkpoint"
  ) {
    return { record, opens: false, text: `${field}@${version} by ${actor}: ${shown}` };
  }
  // Triage's first writes repeat its announcement. Whichever is read first starts the thread, so
  // that no later change can come before there is one.
  return starts ? { record, opens: true, text: `${record}: ${shown}` } : undefined;
}

/** Incidents, their records' changes, digests and notices, as messages for the configured channel. */
export function announcers(
  address: NonNullable<GatewayConfig["incidents"]>,
  conversations: Conversations,
): ReactorKind<Announcement>[] {
  const planWith =
    (say: (event: Envelope) => Said | undefined) =>
    (event: Envelope): Effect<Announcement>[] => {
      const said = say(event);
      const conversation = said?.record ?? `digest:${event.id}`;
      return said
        ? [
            {
              key: event.id,
              target: conversation,
              input: { ...said, key: event.id, conversation, address },
            },
          ]
        : [];
    };
  const common = {
    internal: true,
    leaseMs: 5000,
    maxAttempts: 300,
    ensure: async ({ input }: Effect<Announcement>) =>
      void (await conversations.execute({ announce: input })),
  };
  return [
    {
      ...common,
      name: "announce-incidents",
      stream: "DECISIONS",
      filter: subjectOf("DECISIONS", "triage", "0"),
      types: [incidentOpened, triageDigested],
      plan: planWith(fromTriage),
    },
    {
      ...common,
      name: "announce-changes",
      stream: "RECORDS",
      filter: subjectOf("RECORDS", "incidents"),
      types: [recordWritten],
      plan: planWith(fromRecord),
    },
    {
      ...common,
      name: "announce-notices",
      stream: "DECISIONS",
      types: [noticeRaised],
      plan: planWith(fromNotice),
    },
  ];
}
