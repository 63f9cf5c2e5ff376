import {
  type AuditStream,
  type AuditStreams,
  AuditStreamsFile,
} from "../../schemas/audit-streams.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { readSettings } from "../runtime/documents.ts";
import { packagePath } from "../runtime/package.ts";

async function cronProblem(cron: string | undefined): Promise<string | undefined> {
  if (cron === undefined || cron === "off") return undefined;
  // Croner would take this for a date on which to run once.
  if (cron.includes(":")) return "expected a cron pattern such as 20 6 * * *, or off";
  const checked = (await import("croner")).Cron.validate(cron);
  return checked.valid ? undefined : checked.message;
}

/** The shipped streams, with `file` laid over them. */
export async function loadStreams(file: string | undefined): Promise<AuditStreams> {
  const shipped = await readSettings(AuditStreamsFile, packagePath("deploy", "audits.yaml"));
  const own = await readSettings(AuditStreamsFile, file);
  const streams = new Map<string, AuditStream>();
  const invalid = (problem: string) =>
    new FleetlogError("NOT_CONFIGURED", `${file}: streams.${problem}`);
  for (const id of Object.keys({ ...shipped.streams, ...own.streams })) {
    const settings = { ...shipped.streams[id], ...own.streams[id] };
    const { name = id, cron, runner = "executor", checks = [], without = [] } = settings;
    const stranger = without.find((check) => !checks.includes(check));
    if (stranger) throw invalid(`${id}.without: ${stranger} is not one of its checks`);
    const problem = await cronProblem(own.streams[id]?.cron);
    if (problem) throw invalid(`${id}.cron: ${problem}`);
    const roster = checks.filter((check) => !without.includes(check));
    if (roster.length === 0) continue;
    streams.set(id, {
      id,
      name,
      cron: cron === "off" ? undefined : cron,
      runner,
      checks: roster,
      declarable: settings.declarable ?? [],
      instructions: settings.instructions,
    });
  }
  return streams;
}

export function streamNamed(streams: AuditStreams, id: string): AuditStream {
  const stream = streams.get(id);
  if (stream) return stream;
  const known = [...streams.keys()].join(", ");
  throw new FleetlogError("NOT_FOUND", `no audit stream ${id} is on; there are ${known}`);
}
