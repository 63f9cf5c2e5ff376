import type { MsgHdrs } from "nats";
import { z } from "zod";
import {
  Envelope,
  type Fact,
  type Origin,
  type Stored,
  type StreamName,
} from "../schemas/envelope.ts";
import { describeIssues, messageOf } from "../schemas/errors.ts";

export const commitIdHeader = "Fleetlog-Commit";

const CompiledEnvelope = z.compile(Envelope);

/** Aggregates make their own ids, so only what is appended can come twice. */
export function mayRepeat(stream: StreamName): boolean {
  return stream !== "RECORDS" && stream !== "DECISIONS";
}

export interface Message {
  subject: string;
  data: Uint8Array;
  headers?: MsgHdrs;
}

/** Hides what has been masked. */
export interface Cover {
  overCommit(commit: Commit, bytes: Buffer): Buffer;
}

/** One JetStream message. Its body is a CloudEvents JSON batch. */
export class Commit {
  readonly #message: Message;
  readonly #cover: Cover;

  constructor(
    readonly stream: StreamName,
    readonly subject: string,
    readonly sequence: number,
    message: Message,
    cover: Cover,
  ) {
    this.#message = message;
    this.#cover = cover;
  }

  get id(): string {
    return this.#message.headers?.get(commitIdHeader) ?? "";
  }

  get bytes(): number {
    return this.#message.data.length;
  }

  get body(): Buffer {
    return this.#cover.overCommit(this, bufferOf(this.#message.data));
  }

  under(cover: Cover): Commit {
    return new Commit(this.stream, this.subject, this.sequence, this.#message, cover);
  }

  /** A cheap look before decoding. False means that none of these texts is in it. */
  mayHold(texts: readonly string[]): boolean {
    const { body } = this;
    return texts.some((text) => body.includes(text));
  }

  decode(): (Envelope | Error)[] {
    return decodeBatch(this.body);
  }
}

/** The events in order, with an error in the place of anything that is not an event. */
export function decodeBatch(body: Buffer): (Envelope | Error)[] {
  let batch: unknown;
  try {
    batch = JSON.parse(body.toString());
  } catch (error) {
    return [new Error(`not JSON: ${messageOf(error)}`)];
  }
  if (!Array.isArray(batch)) return [new Error("not a CloudEvents batch")];
  return batch.map((event) => {
    const { error } = CompiledEnvelope.safeParse(event);
    return error ? new Error(`not an event: ${describeIssues(error)}`) : event;
  });
}

export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Spelled out, because events of one shape are much faster to encode and read than spread ones. */
export function stamp<F extends Fact>(
  fact: F,
  origin: Origin,
  id: string,
  source: string,
  time: string,
) {
  const event: Envelope = {
    specversion: "1.0",
    id,
    source,
    type: fact.type,
    time,
    actor: fact.actor ?? origin.actor,
    onbehalfof: fact.onbehalfof ?? origin.onbehalfof,
    record: fact.record,
    cluster: fact.cluster,
    namespace: fact.namespace,
    workload: fact.workload,
    outcome: fact.outcome,
    correlationid: fact.correlationid ?? origin.correlationid,
    causationid: fact.causationid ?? origin.causationid,
    traceparent: fact.traceparent ?? origin.traceparent,
    data: fact.data,
  };
  return event as Stored<F>;
}
