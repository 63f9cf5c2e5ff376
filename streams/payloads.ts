import { hash } from "node:crypto";
import type { Envelope } from "../schemas/envelope.ts";
import { bufferOf, decodeBatch } from "./commit.ts";
import { payloadBucket } from "./definitions.ts";
import { notStored, unavailable } from "./failures.ts";
import type { Log } from "./log.ts";
import { type Masks, masksOf } from "./masks.ts";
import { takeRoom } from "./room.ts";

const scheme = "urn:sha256:";

class MissingPayload extends Error {}

/** Stores JSON too big for a message under its own hash, so that a redelivery costs nothing. */
export async function storePayload(log: Log, json: string): Promise<string> {
  const bytes = Buffer.from(json);
  const reference = scheme + hash("sha256", bytes);
  await putPayload(log, reference, bytes, { replace: false });
  return reference;
}

export async function putPayload(
  log: Log,
  reference: string,
  bytes: Buffer,
  { replace = true } = {},
) {
  const name = reference.slice(scheme.length);
  const { payloads } = log.session;
  try {
    const stored = replace ? undefined : await payloads.info(name);
    if (!stored || stored.deleted) {
      await takeRoom(log.session, payloadBucket.stream, bytes.length);
      await payloads.putBlob({ name, options: { max_chunk_size: 512 * 1024 } }, bytes);
    }
  } catch (error) {
    throw notStored(`object store ${payloadBucket.name}`, error);
  }
}

/** Undefined if it is gone. */
export async function payloadJson(log: Log, reference: string, masks?: Masks) {
  const { payloads, lost } = log.session;
  const name = reference.slice(scheme.length);
  const wellFormed = reference.startsWith(scheme) && /^[0-9a-f]{64}$/.test(name);
  const bytes = wellFormed && (await unlessLost(lost, payloads.getBlob(name)));
  return bytes
    ? (masks ?? (await masksOf(log))).overPayload(reference, bufferOf(bytes))
    : undefined;
}

export async function loadPayload(log: Log, reference: string, masks?: Masks): Promise<unknown> {
  const json = await payloadJson(log, reference, masks);
  if (!json) throw new MissingPayload(`the payload ${reference} is not in the object store`);
  return JSON.parse(json.toString());
}

/** The payloads that the events in a commit's body name, one at a time. */
export async function* payloadsOf(log: Log, body: Buffer) {
  for (const event of body.includes('"dataref"') ? decodeBatch(body) : []) {
    const reference = event instanceof Error ? undefined : event.dataref;
    const json = reference && (await payloadJson(log, reference));
    if (reference && json) yield { reference, json };
  }
}

/** The object store's reader waits for ever on a connection that has gone. */
function unlessLost<T>(lost: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(lost.reason);
    lost.addEventListener("abort", giveUp);
    work
      .then(resolve, (error) => reject(unavailable(error)))
      .finally(() => lost.removeEventListener("abort", giveUp));
  });
}

/** The event with its data in place, wherever that was stored; an error if it is gone for good. */
export async function withPayload(
  log: Log,
  event: Envelope,
  masks?: Masks,
): Promise<Envelope | Error> {
  if (event.dataref === undefined) return event;
  try {
    return { ...event, data: await loadPayload(log, event.dataref, masks) };
  } catch (error) {
    if (error instanceof MissingPayload) return error;
    throw error;
  }
}
