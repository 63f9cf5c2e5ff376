import type { Assignment } from "../../schemas/chat.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { splitRecord } from "../../schemas/names.ts";
import type { RecordPage, RecordView } from "../../schemas/record-views.ts";
import type { Mute } from "../../schemas/triage.ts";
import { closingWrites } from "../../schemas/writes.ts";
import { clip } from "../runtime/clip.ts";
import type { OwnApi } from "../runtime/own-api.ts";
import type { Handler, Outcome } from "../runtime/worker.ts";

const help = [
  "No agent is connected, so I know only these:",
  "incidents: list the open incidents",
  "show CLASS/ID: show a record",
  "resolve INCIDENT: checkpoint and close an incident",
  "mute NAMESPACE/WORKLOAD [DURATION]: keep it from opening incidents, by default for 1h",
  "In an incident's thread, show and resolve need no name.",
].join("\n");

type Call = <T>(path: string, body?: unknown) => Promise<T>;

function brief(value: unknown, length = 200): string {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return clip(text.replace(/\s+/g, " "), length);
}

async function incidents(call: Call): Promise<Outcome> {
  const { records, next } = await call<RecordPage>(
    "/v1/records/incidents?status=open&status=mitigating&limit=20",
  );
  if (records.length === 0) return "No incident is open.";
  const rows = records.map(({ record, fields }) => ({
    text: brief(
      `${record} ${fields.status?.value} ${fields.affected_service?.value ?? ""}`.trim(),
      300,
    ),
    detail: brief(fields.symptoms?.entries?.[0]?.value ?? "") || undefined,
  }));
  const headline = `${next ? "Over " : ""}${rows.length} open`;
  const lines = rows.map(({ text, detail }) => [text, detail].filter(Boolean).join(": "));
  return {
    text: [headline, ...lines].join("\n"),
    structured: { headline, tone: "attention", rows },
  };
}

function pathOf(name: string | undefined): { record: string; path: string } {
  const record = name?.includes("/") ? name : `incidents/${name ?? ""}`;
  const { className, id } = splitRecord(record);
  if (!/^\w/.test(className) || !/^\w/.test(id))
    throw new FleetlogError("INVALID_REQUEST", "name a record, such as incidents/inc-4471");
  return { record, path: `/v1/records/${encodeURIComponent(className)}/${encodeURIComponent(id)}` };
}

async function show(call: Call, name: string | undefined): Promise<Outcome> {
  const { record, fields } = await call<RecordView>(pathOf(name).path);
  const lines = Object.entries(fields)
    .filter(([, { version }]) => version > 0)
    .map(
      ([field, { version, value, entries }]) =>
        `${field}@${version}: ${brief(entries ? entries.at(-1)?.value : value)}`,
    );
  return [record, ...lines].join("\n");
}

async function resolve(
  call: Call,
  name: string | undefined,
  { identity }: Assignment,
): Promise<Outcome> {
  const { record, path } = pathOf(name);
  const writes = closingWrites(await call<RecordView>(path), `Resolved in chat by ${identity}.`);
  if (writes.length > 0) await call(`${path}/writes`, { writes });
  return `${record} is resolved.`;
}

async function mute(call: Call, target: string | undefined, duration = "1h"): Promise<Outcome> {
  const [namespace, workload] = target?.split("/") ?? [];
  if (!namespace || !workload)
    return { state: "rejected", text: "Name what to mute as NAMESPACE/WORKLOAD." };
  const { id, until } = await call<Mute>("/v1/mutes", {
    namespace,
    workload,
    for: duration,
    why: "asked in chat",
  });
  return `${target} is muted until ${until} (${id}).`;
}

/** Answers a few commands through the public API, as the person who asked. */
export function builtIn(apiOf: (task: Assignment) => OwnApi): Handler {
  return async (job) => {
    const { task, signal } = job;
    const call: Call = (path, body) =>
      apiOf(task)(path, { body, signal, origin: { causationid: task.id } });
    const [command = "", name = task.record, duration] = job.text.trim().split(/\s+/);
    try {
      if (/^incidents$/i.test(command)) return await incidents(call);
      if (/^show$/i.test(command)) return await show(call, name);
      if (/^resolve$/i.test(command)) return await resolve(call, name, task);
      if (/^mute$/i.test(command))
        return await mute(call, name === task.record ? undefined : name, duration);
      return help;
    } catch (error) {
      if (!(error instanceof FleetlogError) || error.status >= 500) throw error;
      return { state: "rejected", text: `I could not do that: ${error.message}` };
    }
  };
}
