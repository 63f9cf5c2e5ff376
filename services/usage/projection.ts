import { type TrailFact, trailRecorded } from "../../schemas/audit-trail.ts";
import { countedAs, type GatewayFact } from "../../schemas/chat.ts";
import type { Envelope } from "../../schemas/envelope.ts";
import { usageRows } from "../../schemas/tables/usage.ts";
import { incidentOpened, type TriageFact, triageDecided } from "../../schemas/triage.ts";
import { insert, type Place, type Projector, subjectOf } from "../../streams/index.ts";

const brokerSubject = subjectOf("AUDIT", "broker");

function figureOf(envelope: Envelope, { stream, subject }: Place): string | undefined {
  const event = envelope as TrailFact | TriageFact | GatewayFact;
  if (event.type === trailRecorded) {
    const { tool = "", status = "" } = event.data;
    const isCommand = subject === brokerSubject && ["kubectl", "gcloud", "other"].includes(tool);
    return isCommand && ["completed", "rejected", "failed"].includes(status)
      ? "command"
      : undefined;
  }
  if (stream !== "DECISIONS") return undefined;
  if (event.type === triageDecided) return event.data.decision === "opened" ? "event" : undefined;
  return event.type === incidentOpened ? "session" : countedAs(event as GatewayFact)?.kind;
}

export const projectUsage: Projector = (event, place) => {
  const figure = figureOf(event, place);
  return figure ? [insert(usageRows, { figure, ...place })] : [];
};
