import type { TimelineEntry } from "../../../../schemas/timeline.ts";
import { actorName, clipped, quoted, textOf } from "../words.ts";
import type { Story } from "./story.ts";

type Write = NonNullable<TimelineEntry["write"]>;
type Moved = NonNullable<TimelineEntry["moved"]>[number];

const reasons: Record<string, string> = {
  STALE_PREMISE: "Something that it relied on had changed since it read the record.",
  VERSION_CONFLICT: "The field was not at the version that it expected.",
  ALREADY_CLAIMED: "Somebody already held that task.",
  LEASE_LOST: "It did not hold that claim any more.",
  ALREADY_HANDLED: "Those premises had already been handled.",
  INVALID_CHECKPOINT: "A checkpoint that the class requires was missing, or did not fit it.",
  RECORD_ARCHIVED: "The record, or one that it cited, had been archived.",
  RECORD_FULL: "The field had reached its size limit.",
  ABORTED: "Another write of the same request was refused, and they stand or fall together.",
  FORBIDDEN: "None of its roles allows that.",
  UNKNOWN_FIELD: "The class has no such field.",
  INVALID_OPERATION: "That field does not take this kind of write.",
  INVALID_VALUE: "The class does not allow that value.",
  EVIDENCE_REQUIRED: "That field needs evidence, and it gave none.",
};

const taskWords: Record<string, string> = {
  claim: "claimed",
  renew: "claimed",
  release: "released",
  lapse: "lease lapsed",
};

/** What a write leaves in its field. */
export function contentOf({ op, value }: Write, indent?: number): string {
  if (op === "ack") return "handled";
  if (op !== "checkpoint" || typeof value !== "object")
    return taskWords[op] ?? textOf(value, indent);
  const sections = Object.entries(value ?? {}).map(([name, text]) => `${name}: ${textOf(text)}`);
  return sections.join("\n");
}

export function lineOf({ write, summary }: TimelineEntry): string {
  return clipped(write ? contentOf(write) : summary, 300);
}

export function versionOf({ field, version }: Write): string {
  return version === undefined ? field : `${field} v${version}`;
}

function attempt({ op, field, value }: Write): string {
  if (op === "set") return `set ${field} to ${quoted(value)}`;
  if (op === "append") return `add ${quoted(value)} to ${field}`;
  if (op === "checkpoint") return "save a checkpoint";
  return op === "ack" ? "mark its premises as handled" : `${op} ${field}`;
}

function change(moved: Moved, by: Write | undefined): string {
  const who = actorName(moved.current_author);
  const version = `v${moved.current_version}`;
  if (moved.current_version < moved.your_version) return `the field had only reached ${version}`;
  if (by?.op === "set") {
    const verb = moved.your_version === 0 ? "written" : "replaced that with";
    return `${who} had already ${verb} ${version}, ${quoted(by.value)}`;
  }
  if (by?.op === "append") return `${who} had since added ${version}, ${quoted(by.value)}`;
  if (by?.op === "lapse") return "that lease had lapsed";
  if (by?.op === "claim" || by?.op === "release")
    return `${who} had since ${taskWords[by.op]} that task`;
  return `${who} had already moved it to ${version}`;
}

export function premiseName({ record, field }: Moved): string {
  return record ? `${field} of ${record}` : field;
}

/** A refusal in plain words: what was tried, and each reason that it could not stand. */
export function explain(story: Story, entry: TimelineEntry): { tried: string; reasons: string[] } {
  const who = actorName(entry.actor);
  const tried = `${who} tried to ${entry.write ? attempt(entry.write) : "write"}.`;
  const stale = (entry.moved ?? []).map((moved) => {
    const relied =
      moved.your_version === 0
        ? `${premiseName(moved)} being unwritten`
        : `${premiseName(moved)} v${moved.your_version}`;
    return `It relied on ${relied}, but ${change(moved, story.entry(moved.id)?.write)}.`;
  });
  const reason = reasons[entry.outcome ?? ""] ?? `It was refused with ${entry.outcome}.`;
  return { tried, reasons: stale.length > 0 ? stale : [reason] };
}
