import type { MsgHdrs } from "nats";
import { Envelope, type StreamName } from "../schemas/envelope.ts";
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
