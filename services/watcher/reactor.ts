import type { Effect } from "../../schemas/effects.ts";
import type { Envelope, Stored } from "../../schemas/envelope.ts";
import { hasCode } from "../../schemas/errors.ts";
import type { RecordView } from "../../schemas/record-views.ts";
import { incidentNoted, incidentOpened, type Note, type TriageFact } from "../../schemas/triage.ts";
import type { Write } from "../../schemas/writes.ts";
import { type ReactorKind, subjectOf } from "../../streams/index.ts";
import type { OwnApi } from "../runtime/own-api.ts";
import { shard } from "./kind.ts";

export type IncidentChange = Omit<Note, "kind"> & {
  kind: Note["kind"] | "opening";
  cluster: string;
};

function plan(envelope: Envelope): Effect<IncidentChange>[] {
  const event = envelope as Stored<TriageFact>;
  if (event.type !== incidentOpened && event.type !== incidentNoted) return [];
  const { text, family, affected, surplus } = event.data;
  const kind = event.type === incidentOpened ? "opening" : event.data.kind;
  return [
    {
      key: event.id,
      target: event.record,
      input: { kind, text, family, affected, surplus, cluster: event.cluster ?? "" },
    },
  ];
}

/** Pure. The symptom's evidence names triage's event, which is how a second attempt finds it. */
function writesFor(
  key: string,
  { kind, text, affected, surplus }: IncidentChange,
  record: RecordView | undefined,
): Write[] {
  const { status, symptoms, remediation } = record?.fields ?? {};
  const evidence = `event ${key}`;
  if (
    status?.value === "resolved" ||
    symptoms?.entries?.some((entry) => entry.evidence === evidence)
  )
    return [];
  if (surplus && remediation?.version) return [];
  const version = status?.version ?? 0;
  // So that nothing lands on a record that is resolved meanwhile.
  const based_on = [`status@${version}`];
  const writes: Write[] = [{ op: "append", field: "symptoms", entry: text, evidence, based_on }];
  if (affected) writes.push({ op: "set", field: "affected_service", value: affected });
  if (version === 0)
    writes.push({ op: "set", field: "status", value: "open", expected_version: 0 });
  // Whoever has claimed the remediation, even if they have let it go, has the last word.
  if (kind === "recovery" && version > 0 && !remediation?.version) {
    writes.push(
      { op: "checkpoint", sections: { progress: "It recovered before anyone claimed it." } },
      {
        op: "set",
        field: "status",
        value: "resolved",
        expected_version: version,
        based_on: ["remediation@0"],
        evidence,
      },
    );
  }
  return writes;
}

/** Brings incident records into line with triage's decisions, through the record API. */
export function incidentReactor(
  api: OwnApi,
  onOutcome: (change: IncidentChange, error?: unknown) => void,
): ReactorKind<IncidentChange> {
  const ensure = async ({ key, target, input }: Effect<IncidentChange>, signal: AbortSignal) => {
    const path = `/v1/records/${target}`;
    const record = await api<RecordView>(path, { signal }).catch((error) =>
      hasCode(error, "NOT_FOUND") ? undefined : Promise.reject(error),
    );
    const writes = writesFor(key, input, record);
    if (writes.length > 0)
      await api(`${path}/writes`, { body: { writes }, origin: { causationid: key }, signal });
  };
  return {
    name: "incidents",
    stream: "DECISIONS",
    filter: subjectOf("DECISIONS", "triage", shard),
    types: [incidentOpened, incidentNoted],
    plan,
    internal: true,
    leaseMs: 5000,
    firstRetryMs: 250,
    // For days: a missing class or role is put right by a person.
    maxAttempts: 1000,
    async ensure(effect, signal) {
      try {
        await ensure(effect, signal);
        onOutcome(effect.input);
      } catch (error) {
        if (hasCode(error, "RECORD_ARCHIVED")) return;
        onOutcome(effect.input, error);
        throw error;
      }
    },
  };
}
