import type { MsgHdrs } from "nats";
import {
  Envelope,
  type Fact,
  type Origin,
  type Stored,
  type StreamName,
} from "../schemas/envelope.ts";
import { describeIssues, messageOf } from "../schemas/errors.ts";

export const commitIdHeader = "Fleetlog-Commit";

/** One JetStream message. Its body is a CloudEvents JSON batch. */
export class Commit {
  readonly #message: { data: Uint8Array; headers?: MsgHdrs };

  constructor(
    readonly stream: StreamName,
    readonly subject: string,
    readonly sequence: number,
    message: { data: Uint8Array; headers?: MsgHdrs },
  ) {
    this.#message = message;
  }

  get id(): string {
    return this.#message.headers?.get(commitIdHeader) ?? "";
  }

  get bytes(): number {
    return this.#message.data.length;
  }

  /** A cheap look before decoding. False means that it has no event of these types. */
  mayHold(types: readonly string[]): boolean {
    const { buffer, byteOffset, length } = this.#message.data;
    return types.some((type) => Buffer.from(buffer, byteOffset, length).includes(type));
  }

  /** The events in order, with an error in the place of anything that is not an event. */
  decode(): (Envelope | Error)[] {
    let batch: unknown;
    try {
      batch = JSON.parse(textOf(this.#message.data));
    } catch (error) {
      return [new Error(`not JSON: ${messageOf(error)}`)];
    }
    if (!Array.isArray(batch)) return [new Error("not a CloudEvents batch")];
    return batch.map((event) => {
      const { error } = Envelope.safeParse(event);
      return error ? new Error(`not an event: ${describeIssues(error)}`) : event;
    });
  }
}

export function textOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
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
    onbehalfof: origin.onbehalfof,
    record: fact.record,
    cluster: fact.cluster,
    namespace: fact.namespace,
    workload: fact.workload,
    outcome: fact.outcome,
    correlationid: fact.correlationid ?? origin.correlationid,
    causationid: fact.causationid ?? origin.causationid,
    traceparent: origin.traceparent,
    data: fact.data,
  };
  return event as Stored<F>;
}
