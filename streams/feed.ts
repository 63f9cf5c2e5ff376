import { setImmediate as nextTurn } from "node:timers/promises";
import type { Envelope, Position, StreamName } from "../schemas/envelope.ts";
import { hasCode } from "../schemas/errors.ts";
import type { Commit } from "./commit.ts";
import type { Log } from "./log.ts";
import { headOf, lastSequence } from "./lookups.ts";
import { withPayload } from "./payloads.ts";
import { readCommits } from "./read.ts";

// How an aggregate takes in an input stream. Every replica feeds it the same inputs in order, and
// it passes over what lies before its cursor.

const inputsPerCommand = 250;

export interface FeedCursor {
  logId: string;
  through: Position;
}

/** Without `input` where the stream holds something that cannot be read. */
export interface FedInput {
  position: Position;
  subject: string;
  input?: Envelope;
}

export function cursorIn(cursor: FeedCursor | undefined, logId: string): Position {
  return cursor?.logId === logId ? cursor.through : { sequence: 0, index: 0 };
}

export async function inputsIn(log: Log, commits: Commit[]): Promise<FedInput[]> {
  const inputs: FedInput[] = [];
  for (const commit of commits) {
    // Requests are served by the same thread.
    if (commit.bytes > 16_384) await nextTurn();
    const { sequence, subject } = commit;
    for (const [index, stored] of commit.decode().entries()) {
      const event =
        stored instanceof Error || !stored.dataref ? stored : await withPayload(log, stored);
      inputs.push({
        position: { sequence, index },
        subject,
        input: event instanceof Error ? undefined : event,
      });
    }
  }
  return inputs;
}

export class Feeder {
  /** Everything up to this sequence has been fed. */
  #sequence = 0;

  constructor(
    private readonly log: Log,
    private readonly stream: StreamName,
    private readonly filter?: string,
  ) {}

  /** Whether no input is waiting. Until then, silence from its sources means nothing. */
  async isCaughtUp(): Promise<boolean> {
    const { log, stream, filter } = this;
    if (filter) return (await lastSequence(log, stream, filter)) <= this.#sequence;
    const { first, last } = await headOf(log, stream);
    return last <= this.#sequence || first > last;
  }

  /** Follows the stream from the aggregate's cursor, until `signal` fires or something fails. */
  async run(
    cursor: FeedCursor | undefined,
    signal: AbortSignal,
    take: (inputs: FedInput[], logId: string) => Promise<unknown>,
  ): Promise<void> {
    const { log, stream } = this;
    const { logId, last, imported = 0 } = await headOf(log, stream);
    const { sequence } = cursorIn(cursor, logId);
    if (sequence > last)
      throw new Error(
        `it is at ${stream} commit ${sequence}, past the end; restore the streams together`,
      );
    const feed = async (inputs: FedInput[]): Promise<unknown> =>
      take(inputs, logId).catch(async (error) => {
        if (!hasCode(error, "TOO_LARGE")) throw error;
        // The decisions do not fit in one commit. One input that never will must not stop the rest.
        if (inputs.length === 1)
          return log.logger.error(`skipped input ${inputs[0]?.input?.id}: ${error.message}`);
        await feed(inputs.slice(0, inputs.length >> 1));
        await feed(inputs.slice(inputs.length >> 1));
      });
    // What an import brought is history, and was for the install that it came from to act on.
    this.#sequence = Math.max(imported, sequence - 1);
    const range = { filter: this.filter, after: this.#sequence, signal };
    for await (const { items } of readCommits(log, stream, range)) {
      const inputs = await inputsIn(log, items);
      while (inputs.length > 0) await feed(inputs.splice(0, inputsPerCommand));
      this.#sequence = items.at(-1)?.sequence ?? this.#sequence;
    }
  }
}

/** Runs loops until one fails or `signal` fires, then ends the others and throws the reason. */
export async function together(
  signal: AbortSignal,
  ...loops: ((signal: AbortSignal) => Promise<unknown>)[]
): Promise<never> {
  signal.throwIfAborted();
  const round = new AbortController();
  const end = (reason: unknown) => round.abort(reason);
  signal.addEventListener("abort", end);
  await Promise.all(loops.map((loop) => loop(round.signal).catch(end)));
  signal.removeEventListener("abort", end);
  throw round.signal.reason;
}
