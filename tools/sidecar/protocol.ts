import { z } from "zod";
import { describeIssues, messageOf } from "../../schemas/errors.ts";
import type { RecordView } from "../../schemas/record-views.ts";
import { Write } from "../../schemas/writes.ts";
import type { AgentWrite } from "../client/index.ts";

const maxAnswerBytes = 1024 * 1024;

/** What the agent is asked, however it is called. */
export interface Question extends Pick<RecordView, "record" | "fields" | "checkpoints"> {
  key: string;
  reads: readonly string[];
  /** The fields that it may write, each with the operation that fits and the class's rules. */
  writes: Record<string, object>;
}

/** Gives the agent's answer as text. */
export type Ask = (question: Question, signal: AbortSignal) => Promise<string>;

const Answer = z.strictObject({ writes: z.array(Write).max(98) });

export function parseAnswer(text: string): AgentWrite[] {
  const malformed = (reason: string) =>
    new Error(`the agent's answer is malformed (${reason}): ${text.slice(0, 200)}`);
  let value: unknown;
  try {
    value = JSON.parse(text.trim());
  } catch (error) {
    throw malformed(messageOf(error));
  }
  const { data, error } = Answer.safeParse(Array.isArray(value) ? { writes: value } : value);
  if (error) throw malformed(describeIssues(error));
  // The loop refuses any other operation, and any field that was not offered.
  return data.writes as AgentWrite[];
}

export async function boundedText(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const taken: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > maxAnswerBytes)
      throw new Error(`the agent's answer is over ${maxAnswerBytes} bytes`);
    taken.push(chunk);
  }
  return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(taken));
}
