import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { FastifyReply } from "fastify";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";

/** A reader that takes nothing for this long is hung up on. */
const stallMs = 5 * 60_000;

/** Fires when the client has gone or the process drains. */
export function endOfResponse(response: ServerResponse, draining: AbortSignal): AbortSignal {
  const ended = new AbortController();
  const end = () => {
    draining.removeEventListener("abort", end);
    ended.abort(new FleetlogError("LOG_UNAVAILABLE", "the server is stopping; ask again"));
  };
  draining.addEventListener("abort", end);
  response.once("close", end);
  if (draining.aborted || response.destroyed) end();
  return ended.signal;
}

/** Resolves when the client has taken what was written, or `ended` fires. */
export async function drained(response: ServerResponse, ended: AbortSignal): Promise<void> {
  const { socket } = response;
  if (!socket?.writableNeedDrain) return;
  const timer = setTimeout(() => response.destroy(), stallMs);
  await once(socket, "drain", { signal: ended }).catch(() => {});
  clearTimeout(timer);
}

/**
 * Answers with one JSON value a line. The status has gone by the time that a later line can fail,
 * so a failure is the last line, shaped like any error. A buffer holds finished lines.
 */
export async function sendLines(
  reply: FastifyReply,
  ended: AbortSignal,
  batches: AsyncIterable<readonly unknown[] | Buffer>,
): Promise<void> {
  const response = reply.hijack().raw;
  response.writeHead(200, { "content-type": "application/x-ndjson" }).flushHeaders();
  try {
    for await (const batch of batches) {
      if (Buffer.isBuffer(batch)) response.write(batch);
      else if (batch.length > 0)
        response.write(`${batch.map((v) => JSON.stringify(v)).join("\n")}\n`);
      await drained(response, ended);
      ended.throwIfAborted();
    }
    ended.throwIfAborted();
    response.end();
  } catch (error) {
    const known =
      error instanceof FleetlogError ? error : new FleetlogError("INTERNAL", messageOf(error));
    response.end(`${JSON.stringify(known.body)}\n`);
  }
}
