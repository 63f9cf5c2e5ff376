import {
  type ApiError,
  createInbox,
  ErrorCode,
  type Msg,
  type MsgHdrs,
  type NatsConnection,
  NatsError,
} from "nats";
import { bufferOf } from "./commit.ts";

interface Waiting {
  resolve(answer: never): void;
  reject(error: unknown): void;
  timer: NodeJS.Timeout;
}

/**
 * Requests to JetStream, for the two that every write and read waits on. It fails as the client
 * does, which makes an error with its stack for each request that succeeds, too.
 */
export class Asker {
  readonly #inbox: string;
  readonly #waiting = new Map<number, Waiting>();
  #asked = 0;

  constructor(
    private readonly connection: NatsConnection,
    inboxPrefix?: string,
  ) {
    this.#inbox = `${createInbox(inboxPrefix)}.`;
    connection.subscribe(`${this.#inbox}*`, {
      callback: (error, message) => error ?? this.#receive(message),
    });
    void connection.closed().then(() => {
      for (const number of this.#waiting.keys()) this.#fail(number, ErrorCode.ConnectionClosed);
    });
  }

  ask<Answer>(subject: string, body: Uint8Array | string, timeoutMs: number, headers?: MsgHdrs) {
    return new Promise<Answer>((resolve, reject) => {
      const number = ++this.#asked;
      this.connection.publish(subject, body, { reply: this.#inbox + number, headers });
      const timer = setTimeout(() => this.#fail(number, ErrorCode.Timeout), timeoutMs);
      this.#waiting.set(number, { resolve, reject, timer });
    });
  }

  #receive(message: Msg): void {
    const number = Number(message.subject.slice(this.#inbox.length));
    if (message.data.length === 0) {
      this.#fail(number, ErrorCode.NoResponders);
      return;
    }
    const waiting = this.#take(number);
    try {
      const answer: { error?: ApiError } = JSON.parse(bufferOf(message.data).toString());
      if (answer.error) {
        const { description, code } = answer.error;
        throw Object.assign(new NatsError(description, String(code)), { api_error: answer.error });
      }
      waiting?.resolve(answer as never);
    } catch (error) {
      waiting?.reject(error);
    }
  }

  #fail(number: number, code: ErrorCode): void {
    this.#take(number)?.reject(NatsError.errorForCode(code));
  }

  #take(number: number): Waiting | undefined {
    const waiting = this.#waiting.get(number);
    this.#waiting.delete(number);
    clearTimeout(waiting?.timer);
    return waiting;
  }
}
