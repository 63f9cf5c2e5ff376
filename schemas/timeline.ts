import { z } from "zod";
import { Envelope, StreamName } from "./envelope.ts";
import { Moment } from "./forensics.ts";
import { Duration, durationMs } from "./time.ts";
import { Moved } from "./writes.ts";

const entryKinds = [
  "write",
  "refusal",
  "cluster",
  "alert",
  "triage",
  "chat",
  "task",
  "tool",
  "pull-request",
  "github",
  "finding",
  "effect",
  "other",
] as const;
export const EntryKind = z.enum(entryKinds);
export type EntryKind = z.infer<typeof EntryKind>;

export const Citation = z.object({
  /** As it was written: `planned_action@1`. */
  text: z.string(),
  /** The id of the write that made that version. Null for version 0, or one that never was. */
  id: z.string().nullable(),
  /** The record of that write. */
  record: z.string(),
});
export type Citation = z.infer<typeof Citation>;

export const Link = z.object({ label: z.string(), url: z.string() });
export type Link = z.infer<typeof Link>;

export const TimelineEntry = z
  .object({
    id: z.string(),
    type: z.string(),
    time: z.string(),
    stream: StreamName,
    /** Within the stream. On RECORDS, it is what a record's `at` takes. */
    position: z.string(),
    actor: z.string(),
    on_behalf_of: z.string().optional(),
    kind: EntryKind,
    /** One line. */
    summary: z.string(),
    /** The text behind the summary, where there is more of it. */
    detail: z.string().optional(),
    /** On an attempt: `accepted`, or the code that it failed with. */
    outcome: z.string().optional(),
    /** A refusal, or a command, task or effect that failed. */
    failed: z.boolean(),
    record: z.string().optional(),
    cluster: z.string().optional(),
    namespace: z.string().optional(),
    workload: z.string().optional(),
    correlation_id: z.string().optional(),
    /** The id of the event that led to it. */
    cause: z.string().optional(),
    /** On a write or a refusal. A refusal has no version. */
    write: z
      .object({
        field: z.string(),
        op: z.string(),
        version: z.int().optional(),
        value: z.unknown().optional(),
        evidence: z.string().optional(),
      })
      .optional(),
    premises: z.array(Citation).optional(),
    /** The writes that its evidence names. */
    evidence: z.array(Citation).optional(),
    /** The premises that no longer held, each with the id of the write that replaced it. */
    moved: z.array(Moved.extend({ id: z.string().nullable() })).optional(),
    /** Why it is here, if it is not part of the incident but came just before. */
    context: z.enum(["merge", "rollout", "filtered", "nearby"]).optional(),
    links: z.array(Link).optional(),
  })
  .meta({ id: "TimelineEntry" });
export type TimelineEntry = z.infer<typeof TimelineEntry>;

/** A list, or names with commas between them. */
const several = <Item extends z.ZodType<string, string>>(item: Item) =>
  z
    .union([z.array(z.string()), z.string().transform((text) => text.split(","))])
    .pipe(z.array(item).max(100))
    .optional();
const flag = z.union([z.boolean(), z.stringbool()]).default(false);

export const maxTimelineEntries = 50_000;

export const TimelineFilter = z.strictObject({
  since: Moment.optional().describe("A time with its zone, a UTC date, or an age such as 90m."),
  until: Moment.optional(),
  actor: several(z.string().min(1).max(400)).describe("Identities; * stands for any text."),
  kind: several(EntryKind).describe(`Any of: ${entryKinds.join(", ")}.`),
  failures: flag.describe("Only refusals, and commands, tasks and effects that failed."),
  all: flag.describe("Also bookkeeping: lease renewals, progress, and what another entry tells."),
  before: z
    .union([z.literal("0s").transform(() => 0), Duration.transform(durationMs)])
    .prefault("1h")
    .describe("How far before the incident to look on the same workloads. 0s for not at all."),
  limit: z.coerce.number().int().min(1).max(maxTimelineEntries).default(20_000),
});
export type TimelineFilter = z.output<typeof TimelineFilter>;

export const TimelineQuery = TimelineFilter.extend({
  /** The `cursor` of an earlier answer: only the entries that it lacked are sent. */
  after: z
    .string()
    .regex(/^\d{1,15}(-\d{1,15}){5}$/, "expected the cursor of an earlier answer")
    .optional(),
  /** With `after`: how long to wait for a new entry. */
  wait_seconds: z.coerce.number().min(0).max(60).default(0),
});
export type TimelineQuery = z.output<typeof TimelineQuery>;

export const Workload = z.object({
  cluster: z.string().optional(),
  namespace: z.string().optional(),
  workload: z.string(),
});
export type Workload = z.infer<typeof Workload>;

export const Timeline = z.object({
  record: z.string(),
  workloads: z.array(Workload),
  /**
   * In causal order. `number` is an entry's place in the whole timeline, from 0: after `after`,
   * dropping the `withdrawn` and then inserting each entry at its number brings the earlier
   * answer up to date.
   */
  entries: z.array(TimelineEntry.extend({ number: z.int() })),
  /** With `after`: the ids of entries that have since given way, as a call's start to its end. */
  withdrawn: z.array(z.string()),
  /** There were more than `limit`; the last are left out. */
  truncated: z.boolean(),
  /** It is known to hold all that the log held when it was asked for. */
  current: z.boolean(),
  cursor: z.string(),
});
export type Timeline = z.infer<typeof Timeline>;

export const WhyQuery = z.strictObject({
  event: z
    .string()
    .min(1)
    .max(600)
    .describe("An event's id, STREAM:POSITION, or a write as CLASS/ID/FIELD@VERSION."),
  limit: z.coerce.number().int().min(1).max(2000).default(200).describe("Steps each way."),
});
export type WhyQuery = z.output<typeof WhyQuery>;

export const Step = z.object({
  entry: TimelineEntry,
  /** The id of the entry, one step nearer to the event, that it was reached from. */
  from: z.string(),
  /** What the earlier of the two is to the later. `moved`: it replaced a premise. */
  relation: z.enum(["premise", "evidence", "moved", "cause", "task"]),
  /** From 1. */
  depth: z.int(),
});
export type Step = z.infer<typeof Step>;

export const Why = z.object({
  entry: TimelineEntry,
  /** The same with all its data. The read models do not keep its `source`. */
  event: Envelope,
  /** Each a tree, listed depth first. */
  causes: z.array(Step),
  effects: z.array(Step),
  /** The people among the causes, and those on whose behalf they were done. */
  people: z.array(z.string()),
  truncated: z.boolean(),
});
export type Why = z.infer<typeof Why>;
