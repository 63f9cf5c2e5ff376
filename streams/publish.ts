import { setTimeout as sleep } from "node:timers/promises";
import { ErrorCode, headers, NatsError, type PubAck } from "nats";
import type { StreamName } from "../schemas/envelope.ts";
import { FleetlogError } from "../schemas/errors.ts";
import { commitIdHeader } from "./commit.ts";
import { apiCodes, hasApiCode, notStored } from "./failures.ts";
import type { Log } from "./log.ts";
import { takeRoom } from "./room.ts";

const attemptTimeoutMs = 1000;
const deadlineMs = 2500;
const pauseMs = 20;

export interface Outgoing {
  stream: StreamName;
  subject: string;
  id: string;
  /** Each event as JSON. */
  events: string[];
  /** For an aggregate: the sequence of the subject's last commit, as the decision saw it. */
  expectedSequence?: number;
}

export type Published =
  | { sequence: number }
  /** `mayBeOurs`: an attempt went unanswered, so the commit in the way may be this very one. */
  | { conflict: true; mayBeOurs: boolean };

export function outcomeUnknown(cause?: unknown): FleetlogError {
  const message =
    "the log did not confirm the write, which may or may not have been stored; " +
    "repeat it with the same Idempotency-Key to find out";
  return new FleetlogError("OUTCOME_UNKNOWN", message, { cause });
}

/**
 * The one way into the log. An unanswered commit is sent again unchanged: an aggregate's expected
 * sequence lets at most one copy in, and readers drop a second copy of an input by its id.
 */
export async function publish(log: Log, commit: Outgoing): Promise<Published> {
  const startMs = performance.now();
  // Usually nothing is awaited, so this commit is on its way before the last one's callers hear.
  const checking = log.session.clock.check();
  if (checking) await checking;
  const body = Buffer.from(`[${commit.events.join(",")}]`);
  const measuring = takeRoom(log.session, commit.stream, body.length);
  if (measuring) await measuring;
  let unanswered = false;
  for (;;) {
    try {
      const { seq: sequence } = await attempt(log, commit, body);
      if (!(sequence > 0)) throw new Error("the acknowledgement has no sequence");
      const seconds = (performance.now() - startMs) / 1000;
      log.emit("committed", { stream: commit.stream, events: commit.events.length, seconds });
      return { sequence };
    } catch (error) {
      if (hasApiCode(error, apiCodes.wrongLastSequence)) {
        log.emit("conflict", commit.stream);
        return { conflict: true, mayBeOurs: unanswered };
      }
      unanswered ||= !wasRefused(error);
      const worthRepeating = unanswered || hasApiCode(error, apiCodes.anotherInFlight);
      if (!worthRepeating || performance.now() - startMs > deadlineMs) {
        throw unanswered ? outcomeUnknown(error) : notStored(`stream ${commit.stream}`, error);
      }
      await sleep(pauseMs);
    }
  }
}

function attempt(log: Log, { id, subject, expectedSequence }: Outgoing, body: Buffer) {
  const header = headers();
  header.set(commitIdHeader, id);
  if (expectedSequence !== undefined)
    header.set("Nats-Expected-Last-Subject-Sequence", String(expectedSequence));
  return log.session.asker.ask<PubAck>(subject, body, attemptTimeoutMs, header);
}

/** Whether this attempt is known not to have been stored. */
function wasRefused(error: unknown): boolean {
  if (error instanceof FleetlogError) return true;
  if (!(error instanceof NatsError)) return false;
  const neverSent: string[] = [ErrorCode.NoResponders, ErrorCode.MaxPayloadExceeded];
  return error.api_error !== undefined || neverSent.includes(error.code);
}
