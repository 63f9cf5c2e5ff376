import type { StreamName } from "../schemas/envelope.ts";
import { Commit, type Message } from "./commit.ts";
import type { Log } from "./log.ts";
import { getMessage } from "./lookups.ts";
import { masksOf } from "./masks.ts";
import { type Arrival, type Range, readMessages } from "./pull.ts";

// Every reader of the log gets its commits here, and so through the masks.

/** How far an event's time may be from JetStream's stamp on its commit, which `sinceMs` goes by. */
export const stampSlackMs = 60_000;

/** A stream's commits in order, each once. Throws `LOG_UNAVAILABLE` when the connection is lost. */
export async function* readCommits(
  log: Log,
  stream: StreamName,
  range: Range,
): AsyncGenerator<Arrival<Commit>> {
  const masks = await masksOf(log);
  const toCommit = (message: Message, sequence: number) =>
    new Commit(stream, message.subject, sequence, message, masks);
  yield* readMessages(log, stream, range, toCommit);
}

export async function getCommit(log: Log, stream: StreamName, sequence: number) {
  const stored = await getMessage(log, stream, { seq: sequence });
  return stored && commitOf(log, stream, sequence, stored);
}

/** For a reader that has a consumer of its own. */
export async function commitOf(log: Log, stream: StreamName, sequence: number, message: Message) {
  return new Commit(stream, message.subject, sequence, message, await masksOf(log));
}
