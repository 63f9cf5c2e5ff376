import { inert } from "../runtime/markdown.ts";
import { redactText } from "../runtime/redaction.ts";

/** A name as a code span, which it cannot leave. */
export function code(name: string): string {
  return `\`${inert(name.replace(/[`\p{Cc}]/gu, " "), "plain")}\``;
}

/** A model's or a caller's Markdown, fit to publish. */
export function prose(text: string): string {
  return inert(redactText(text), "document").trimEnd();
}
