import {
  agentAnswered,
  agentCalled,
  agentHeard,
  agentStepped,
  type Ending,
  type ToolRequest,
} from "../../schemas/agent.ts";
import { elapsedMs } from "../../schemas/time.ts";
import type { Timed } from "./journal.ts";

export const maxTries = 5;
export const maxBlockedMs = 10 * 60_000;
export const maxCallsPerStep = 16;

export interface Bounds {
  steps: number;
  tokens: number;
  seconds: number;
}

export interface Call {
  request: ToolRequest;
  step: number;
  index: number;
  /** An earlier run began it, and left no word of how it went. */
  begun: boolean;
}

export type Next = { end: Ending } | { call: Call } | { ask: true };

/** A tool's failures with one code since it last worked. */
function blockerOf(entries: readonly Timed[], time: string): string | undefined {
  const failures = new Map<string, Map<string, { tries: number; since: string }>>();
  let blocker: string | undefined;
  for (const { type, data, time: at } of entries) {
    // What a person says may have removed it.
    if (type === agentHeard) failures.clear();
    if (type === agentHeard || type === agentAnswered) blocker = undefined;
    if (type !== agentAnswered) continue;
    if (data.error === undefined) {
      failures.delete(data.name);
      continue;
    }
    const ofTool = failures.getOrInsert(data.name, new Map());
    const failure = ofTool.getOrInsert(data.error, { tries: 0, since: at });
    failure.tries += 1;
    const how =
      failure.tries >= maxTries
        ? `${maxTries} times`
        : elapsedMs(failure.since, time) >= maxBlockedMs && "for ten minutes";
    if (how)
      blocker = `${data.name} failed ${how} with ${data.error}. It last said: ${data.text.slice(0, 500)}`;
  }
  return blocker;
}

/** Pure: what a task does next follows from its journal alone, and so is the same after a crash. */
export function nextOf(entries: readonly Timed[], bounds: Bounds, time: string): Next {
  const last = entries.at(-1);
  const steps = entries.flatMap((entry) => (entry.type === agentStepped ? entry.data : []));
  if (last?.type === agentStepped && last.data.calls.length === 0) {
    const { text, cut } = last.data;
    if (!text.trim()) return { end: { state: "failed", text: "The model gave an empty answer." } };
    return {
      end: {
        state: "completed",
        text: cut ? `${text}\n\n(The model ran out of room here.)` : text,
      },
    };
  }
  const stop = (why: string): Next => {
    const said = steps.findLast(({ text }) => text.trim())?.text;
    return {
      end: {
        state: "failed",
        text: `I stopped, because ${why}${said ? `\n\nWhere I had got to: ${said}` : ""}`,
      },
    };
  };
  const blocker = blockerOf(entries, time);
  if (blocker) return stop(blocker);
  if (elapsedMs(entries[0]?.time ?? time, time) >= bounds.seconds * 1000) {
    return stop(`a task may take ${bounds.seconds} s.`);
  }
  const since = entries.slice(entries.findLastIndex(({ type }) => type === agentStepped) + 1);
  const index = since.filter(({ type }) => type === agentAnswered).length;
  const request = steps.at(-1)?.calls[index];
  if (request) {
    const begun = since.some((entry) => entry.type === agentCalled && entry.data.call === index);
    return { call: { request, step: steps.length, index, begun } };
  }
  if (steps.length >= bounds.steps) return stop(`a task may take ${bounds.steps} steps.`);
  const tokens = steps.reduce((sum, step) => sum + step.input_tokens + step.output_tokens, 0);
  return tokens >= bounds.tokens ? stop(`a task may use ${bounds.tokens} tokens.`) : { ask: true };
}

/** Whether a person has spoken since the model chose its calls, which may now be unwanted. */
export function isOvertaken(entries: readonly Timed[]): boolean {
  return (
    entries.findLast(({ type }) => type === agentHeard || type === agentStepped)?.type ===
    agentHeard
  );
}
