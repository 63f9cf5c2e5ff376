import type { MsgRequest, StoredMsg } from "nats";
import type { StreamName } from "../schemas/envelope.ts";
import { commitIdHeader } from "./commit.ts";
import { logIdKey } from "./definitions.ts";
import { apiCodes, hasApiCode, unavailable } from "./failures.ts";
import type { Log } from "./log.ts";

// Every look-up here is answered by the stream's leader. A direct get may come from a replica
// that is behind.

export interface Head {
  logId: string;
  /** Sequences of the first commit that has not expired, and of the last. */
  first: number;
  last: number;
  /** In a stream that an import made: the last commit that came from the file. */
  imported?: number;
}

export const importedKey = "fleetlog.imported";

export async function headOf(log: Log, stream: StreamName): Promise<Head> {
  const { config, state, created } = await log.session.manager.streams
    .info(stream)
    .catch((error) => {
      throw unavailable(error);
    });
  const logId = config.metadata?.[logIdKey] ?? created;
  const head = { logId, first: Math.max(1, state.first_seq), last: state.last_seq };
  const imported = config.metadata?.[importedKey];
  return imported === undefined ? head : { ...head, imported: Number(imported) };
}

export async function getMessage(
  log: Log,
  stream: string,
  request: MsgRequest,
): Promise<StoredMsg | undefined> {
  try {
    return await log.session.manager.streams.getMessage(stream, request);
  } catch (error) {
    if (hasApiCode(error, apiCodes.noMessage)) return undefined;
    throw unavailable(error);
  }
}

/** Zero when the subject, which may hold wildcards, has no commit. */
export async function lastSequence(log: Log, stream: StreamName, subject: string) {
  return (await getMessage(log, stream, { last_by_subj: subject }))?.seq ?? 0;
}

/** How far something derived from a stream has got, and in which log. */
export interface Cursor {
  logId: string;
  sequence: number;
  commitId: string;
}

/** Why the cursor is not a place in this stream, if so: after a restore, sequences are reused. */
export async function whyDiverged(log: Log, stream: StreamName, cursor: Cursor) {
  if (cursor.sequence === 0) return undefined;
  const head = await headOf(log, stream);
  if (head.logId !== cursor.logId) return `it comes from another ${stream} stream`;
  if (head.last < cursor.sequence) {
    return `it is at ${stream} commit ${cursor.sequence}, but the log ends at ${head.last}`;
  }
  // A commit that has expired cannot be compared.
  const commit = await getMessage(log, stream, { seq: cursor.sequence });
  if (commit && commit.header.get(commitIdHeader) !== cursor.commitId) {
    return `${stream} commit ${cursor.sequence} is not the one that it was made from`;
  }
  return undefined;
}
