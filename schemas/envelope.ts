import { z } from "zod";

export const streamNames = ["RECORDS", "GITHUB", "CLUSTER", "CHAT", "DECISIONS", "AUDIT"] as const;
export const StreamName = z.enum(streamNames);
export type StreamName = z.infer<typeof StreamName>;

/** A CloudEvent with our extensions. CloudEvents allows only lower-case letters in their names. */
export const Envelope = z
  .object({
    specversion: z.literal("1.0"),
    id: z.string().min(1).max(256),
    source: z.string(),
    type: z.string(),
    time: z.iso.datetime({ offset: true }),
    actor: z.string(),
    onbehalfof: z.string().optional(),
    record: z.string().optional(),
    cluster: z.string().optional(),
    namespace: z.string().optional(),
    workload: z.string().optional(),
    /** On events that report an attempt: `accepted`, or the code that it failed with. */
    outcome: z.string().optional(),
    correlationid: z.string().optional(),
    causationid: z.string().optional(),
    traceparent: z.string().optional(),
    /** Names the object that holds `data`, when that was too big for a message. */
    dataref: z.string().optional(),
    data: z.unknown().optional(),
  })
  .meta({ id: "Event" });
export type Envelope = z.infer<typeof Envelope>;

/** Who asked, and in the course of what. Every event of a command carries it. */
export type Origin = Pick<
  Envelope,
  "actor" | "onbehalfof" | "correlationid" | "causationid" | "traceparent"
>;

/** What a decision says happened, before the envelope is put around it. */
export type Fact<Type extends string = string, Data = unknown> = Partial<
  Pick<
    Envelope,
    | "actor"
    | "onbehalfof"
    | "traceparent"
    | "record"
    | "cluster"
    | "namespace"
    | "workload"
    | "outcome"
    | "correlationid"
    | "causationid"
  >
> & { type: Type; data: Data };

export type Stored<F extends Fact> = Omit<Envelope, "type" | "data"> & F & { actor: string };

/** Where an event is in its stream: the commit's sequence, and its index in that commit. */
export interface Position {
  sequence: number;
  index: number;
}

export function formatPosition({ sequence, index }: Position): string {
  return `${sequence}.${index}`;
}

export function isAfter(position: Position, other: Position): boolean {
  return (position.sequence - other.sequence || position.index - other.index) > 0;
}

export function endOf(sequence: number): Position {
  return { sequence, index: Number.POSITIVE_INFINITY };
}

/** `41.2` is the third event of commit 41; `41` alone is the end of that commit. */
export const PositionText = z
  .string()
  .regex(/^\d{1,15}(\.\d{1,6})?$/, "expected a position such as 41.2")
  .transform((text): Position => {
    const [sequence = 0, index] = text.split(".").map(Number);
    return index === undefined ? endOf(sequence) : { sequence, index };
  });

/** An event as replay prints it. */
export type LoggedEvent = { stream: StreamName; subject: string } & Position & Envelope;
