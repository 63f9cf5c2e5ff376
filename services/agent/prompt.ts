import type { ChatCompletionMessageParam as Message } from "openai/resources/chat/completions";
import { agentAnswered, agentHeard, agentStepped, type ToolRequest } from "../../schemas/agent.ts";
import type { Exchange, Timed } from "./journal.ts";

/** Older results give way to newer ones, so that a long task stays within a model's context. */
const maxResultsLength = 240_000;

export function argumentsOf({ arguments: text }: ToolRequest): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(text.trim() || "{}");
    return typeof value === "object" && value !== null && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Some endpoints refuse a history that holds a malformed call, even their own. */
function wellFormed(call: ToolRequest) {
  const name = call.name.replace(/[^\w-]/g, "_") || "_";
  const text = JSON.stringify(argumentsOf(call) ?? {});
  return { id: call.id, type: "function" as const, function: { name, arguments: text } };
}

/** Only people speak as `user`. Whatever came from a cluster, a record or a file is a tool's result. */
export function messagesOf(
  system: string,
  earlier: readonly Exchange[],
  entries: readonly Timed[],
): Message[] {
  const messages: Message[] = [{ role: "system", content: system }];
  for (const { asked, answered } of earlier) {
    messages.push({ role: "user", content: asked }, { role: "assistant", content: answered });
  }
  let resultsLength = entries.reduce(
    (sum, one) => sum + (one.type === agentAnswered ? one.data.text.length : 0),
    0,
  );
  let calls: ToolRequest[] = [];
  /** Nothing may come between a step's calls and their results. */
  let said: string[] = [];
  const flush = () => {
    if (said.length > 0) messages.push({ role: "user", content: said.join("\n\n") });
    said = [];
  };
  for (const { type, data } of entries) {
    if (type === agentHeard) said.push(data.text);
    else if (type === agentStepped) {
      flush();
      calls = data.calls;
      messages.push({
        role: "assistant",
        content: data.text || null,
        ...(calls.length > 0 && { tool_calls: calls.map(wellFormed) }),
      });
    } else if (type === agentAnswered) {
      const content =
        resultsLength > maxResultsLength
          ? "(Left out to save room. Call again if you need it.)"
          : data.text;
      resultsLength -= data.text.length;
      messages.push({ role: "tool", tool_call_id: calls[data.call]?.id ?? "", content });
    }
  }
  flush();
  return messages;
}
