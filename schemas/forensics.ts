import { z } from "zod";
import { PositionText, StreamName } from "./envelope.ts";
import { Duration, durationMs } from "./time.ts";

export const SqlRequest = z.strictObject({
  query: z.string().min(1).max(100_000),
  params: z
    .array(z.union([z.string(), z.number(), z.boolean(), z.null()]))
    .max(1000)
    .default([]),
  /** Whether to wait until the read models hold everything that the log held at the request. */
  wait: z.boolean().default(true),
  limit: z.int().min(1).max(100_000).default(10_000),
  timeout_seconds: z.number().min(0.1).max(300).default(15),
});
export type SqlRequest = z.infer<typeof SqlRequest>;

export const SqlResult = z.object({
  columns: z.array(z.string()),
  rows: z.array(z.record(z.string(), z.unknown())),
  /** The query had more rows than the limit. */
  truncated: z.boolean(),
  /** The read models were known to have caught up with the log. */
  current: z.boolean(),
});
export type SqlResult = z.infer<typeof SqlResult>;

export const SqlLogin = z.object({ url: z.string() });
export type SqlLogin = z.infer<typeof SqlLogin>;

/** An instant with its zone, a UTC date, or a duration meaning that long ago; as milliseconds. */
export const Moment = z.union(
  [
    z.iso.datetime({ offset: true }).transform(Date.parse),
    z.iso.date().transform(Date.parse),
    Duration.transform((text) => Date.now() - durationMs(text)),
  ],
  "expected a time with its zone (2027-01-02T15:04:05Z), a UTC date, or an age such as 90m",
);

export const RecordName = z
  .string()
  .max(300)
  .regex(/^[^/]+\/[^/]+$/, "expected CLASS/ID, such as incidents/inc-4471");

/** A place in a record's history: a position in RECORDS, or a time in milliseconds. */
export const Point = z.union(
  [PositionText, Moment],
  "expected a position (41.2), a time with its zone (2027-01-02T15:04:05Z), or an age (90m)",
);
export type Point = z.output<typeof Point>;

export const ReplayQuery = z
  .strictObject({
    stream: z.string().toUpperCase().pipe(StreamName).optional(),
    subject: z
      .string()
      .max(1000)
      .regex(
        /^(([^\s.*>]+|\*)\.)*([^\s.*>]+|\*|>)$/,
        "expected a NATS subject such as github.acme.>",
      )
      .optional(),
    record: RecordName.optional(),
    since: Moment.optional(),
    until: Moment.optional(),
    limit: z.coerce.number().int().min(1).optional(),
    /** Go on with new events as they are committed. */
    follow: z.stringbool().default(false),
    /** How many times as fast as it happened. */
    speed: z.coerce.number().positive().optional(),
  })
  .refine(
    ({ follow, until }) => !follow || until === undefined,
    "follow and until exclude each other",
  );
export type ReplayQuery = z.infer<typeof ReplayQuery>;

export interface RebuildProgress {
  phase: "filling" | "swapping" | "done";
  events: number;
  /** How much of the log has been read, from 0 to 1. */
  fraction: number;
  seconds: number;
  parked: number;
  /** Commits that retention has removed, by stream. */
  expired: Partial<Record<StreamName, number>>;
}
