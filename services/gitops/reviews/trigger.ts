import { sameName } from "../../../schemas/repositories.ts";

const maxRequestLength = 4000;

/** Blank lines, then too little indentation to make a code block. */
const lead = /^(?:[ \t]*\r?\n)* {0,3}/;

/** What opens a comment, a link or an image, and what has no glyph. Emoji need the joiner. */
const hiding = /[<[\]]|(?!\t|\u200c|\u200d)[\p{Cc}\p{Cf}]|[\u{e0100}-\u{e01ef}]/u;

export interface Trigger {
  /** The rest of the trigger's line. After a mention it may be empty. */
  request: string;
  /** A reader of the thread might see other words than the agent would. */
  declined: boolean;
}

/** What a comment asks for, if it begins with `/agent` or a mention of `login` (without it, any). */
export function triggerOf(body: string, login?: string): Trigger | undefined {
  const [line = ""] = body.replace(lead, "").split(/[\r\n]/, 1);
  const command = /^\/agent[ \t]+(?=\S)/.exec(line);
  const mention = /^@([\w-]+)(?:\[bot\])?(?:[,:.!?]*(?:[ \t]|$))/i.exec(line);
  const isOurs = !login || sameName(mention?.[1] ?? "", login.replace(/\[bot\]$/, ""));
  const trigger = command ?? (isOurs ? mention : null);
  if (!trigger) return undefined;
  const request = line.slice(trigger[0].length).trim();
  const declined = request.length > maxRequestLength || hiding.test(request);
  return { request: request.slice(0, maxRequestLength), declined };
}
