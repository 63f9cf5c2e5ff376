import { MsgHdrsImpl, type MsgRequest } from "nats";
import type { StreamName } from "../schemas/envelope.ts";
import { commitIdHeader } from "./commit.ts";
import { requestTimeoutMs } from "./connection.ts";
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

/** As JetStream sends it, in base64. */
interface Found {
  subject: string;
  seq: number;
  hdrs?: string;
  data?: string;
}

async function find(log: Log, stream: string, request: MsgRequest): Promise<Found | undefined> {
  try {
    const subject = `$JS.API.STREAM.MSG.GET.${stream}`;
    const { asker } = log.session;
    const asked = asker.ask<{ message: Found }>(subject, JSON.stringify(request), requestTimeoutMs);
    return (await asked).message;
  } catch (error) {
    if (hasApiCode(error, apiCodes.noMessage)) return undefined;
    throw unavailable(error);
  }
}

export async function getMessage(log: Log, stream: string, request: MsgRequest) {
  const found = await find(log, stream, request);
  if (!found) return undefined;
  const { subject, seq: sequence, hdrs, data = "" } = found;
  const headers = hdrs ? MsgHdrsImpl.decode(Buffer.from(hdrs, "base64")) : undefined;
  return { subject, sequence, headers, data: Buffer.from(data, "base64") };
}

/** Zero when the subject, which may hold wildcards, has no commit. */
export async function lastSequence(log: Log, stream: StreamName, subject: string) {
  return (await find(log, stream, { last_by_subj: subject }))?.seq ?? 0;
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
  if (commit && (commit.headers?.get(commitIdHeader) ?? "") !== cursor.commitId) {
    return `${stream} commit ${cursor.sequence} is not the one that it was made from`;
  }
  return undefined;
}
