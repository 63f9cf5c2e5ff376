import { isUtf8 } from "node:buffer";
import type { IncomingMessage } from "node:http";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";

/** Below this a body is bounded well enough by the number of requests that may wait. */
const uncountedBytes = 16 * 1024;

/** The bytes of request bodies that may be in memory at once. */
export class BodyBudget {
  #free: number;

  constructor(bytes: number) {
    this.#free = bytes;
  }

  /** Counts what has really arrived, so that merely announcing a large body holds nothing. */
  read(
    request: IncomingMessage,
    response: NodeJS.EventEmitter,
    limitBytes: number,
    done: (error: Error | null, body?: Buffer) => void,
  ): void {
    const tooLarge = () => new FleetlogError("TOO_LARGE", `the body is over ${limitBytes} bytes`);
    if (Number(request.headers["content-length"]) > limitBytes) {
      done(tooLarge());
      return;
    }
    const chunks: Buffer[] = [];
    let received = 0;
    let counted = 0;
    const finish = (error?: Error) => {
      request.off("data", onData).off("end", finish).off("error", onError);
      const all = chunks.splice(0);
      if (error) done(error);
      else done(null, all.length === 1 ? all[0] : Buffer.concat(all));
    };
    const onError = () => finish(new FleetlogError("INVALID_REQUEST", "the body was cut short"));
    const onData = (chunk: Buffer) => {
      chunks.push(chunk);
      received += chunk.length;
      if (received > limitBytes) return finish(tooLarge());
      if (received <= uncountedBytes) return;
      if (counted === 0) response.once("close", () => this.#release(counted));
      this.#free -= received - counted;
      counted = received;
      if (this.#free >= 0) return;
      finish(new FleetlogError("OVERLOADED", "too many large requests at once; try again shortly"));
    };
    request.on("data", onData).on("end", finish).on("error", onError);
  }

  #release(bytes: number): void {
    this.#free += bytes;
  }
}

export function textOf(body: Buffer): string {
  if (!isUtf8(body)) throw new FleetlogError("INVALID_REQUEST", "the body is not UTF-8");
  return body.toString();
}

/** Parsed, a value takes some 60 bytes, so a body's size alone does not bound its memory. */
const maxJsonValues = 4_000_000;

const [quote, backslash, comma, brace, bracket] = [...'"\\,{['].map((one) => one.charCodeAt(0));

function hasTooManyValues(text: string): boolean {
  let values = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === quote) inString = !inString;
    else if (code === backslash) at++;
    else if (!inString && (code === comma || code === brace || code === bracket)) values++;
  }
  return values > maxJsonValues;
}

export function parseJson(text: string): unknown {
  if (text.length > maxJsonValues && hasTooManyValues(text))
    throw new FleetlogError("TOO_LARGE", `the body has over ${maxJsonValues} values`);
  try {
    return JSON.parse(text.startsWith("\ufeff") ? text.slice(1) : text);
  } catch (error) {
    throw new FleetlogError("INVALID_REQUEST", `the body is not JSON: ${messageOf(error)}`);
  }
}
