import { formatPosition, type LoggedEvent } from "../../../schemas/envelope.ts";
import type { TimelineEntry } from "../../../schemas/timeline.ts";
import { clip } from "../../runtime/clip.ts";
import type { Citations } from "./citations.ts";
import { at, textAt } from "./data.ts";
import { type Description, joined } from "./description.ts";
import type { Linker } from "./links.ts";

const maxSummaryLength = 200;
const maxDetailLength = 4000;

function writeOf({ stream, data }: LoggedEvent): TimelineEntry["write"] {
  if (stream !== "RECORDS" || !at(data, "op")) return undefined;
  const version = at(data, "version");
  return {
    field: textAt(data, "field"),
    op: textAt(data, "op"),
    version: typeof version === "number" ? version : undefined,
    value: at(data, "value"),
    evidence: textAt(data, "evidence") || undefined,
  };
}

export function entryOf(
  event: LoggedEvent,
  { kind, text, more = "", url, failed }: Description,
  citations: Citations,
  linker: Linker,
): TimelineEntry {
  const detail = clip(joined("\n", text, more), maxDetailLength);
  const summary = clip(clip(text, maxDetailLength).replace(/\s+/g, " "), maxSummaryLength);
  const links = linker(event);
  if (url && /^https?:\/\/\S+$/.test(url)) links.unshift({ label: "Source", url });
  const { premises, evidence, moved } = citations.of(event);
  return {
    id: event.id,
    type: event.type,
    time: event.time,
    stream: event.stream,
    position: formatPosition(event),
    actor: event.actor,
    on_behalf_of: event.onbehalfof,
    kind,
    summary,
    detail: detail === summary ? undefined : detail,
    outcome: event.outcome,
    failed: failed || (event.outcome ?? "accepted") !== "accepted",
    record: event.record,
    cluster: event.cluster,
    namespace: event.namespace,
    workload: event.workload,
    correlation_id: event.correlationid,
    cause: event.causationid,
    write: writeOf(event),
    premises,
    evidence,
    moved,
    links: links.length > 0 ? links : undefined,
  };
}
