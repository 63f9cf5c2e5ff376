import { hash } from "node:crypto";
import { type ChatMessage, maxMessageLength, messageReceived } from "../../schemas/chat.ts";
import type { Origin } from "../../schemas/envelope.ts";
import { type Appender, subjectOf } from "../../streams/index.ts";
import { redactText } from "./redaction.ts";

/** From the message's id, so that a repeat names the same task. */
export function taskIdOf(messageId: string): string {
  return `task-${hash("sha256", messageId).slice(0, 24)}`;
}

/**
 * Gives the gateway a message, through an appender on CHAT. One that repeats an id is dropped. The
 * task that it starts ends in a `fleetlog.task.ended.v1` event, under the id `taskIdOf(id)`.
 */
export async function appendMessage(
  appender: Appender,
  id: string,
  origin: Origin,
  message: ChatMessage,
): Promise<void> {
  const data = { ...message, text: redactText(message.text).slice(0, maxMessageLength) };
  const { platform } = message.address;
  const input = { id, source: platform, type: messageReceived, ...origin, data };
  await appender.append(subjectOf("CHAT", platform), input);
}
