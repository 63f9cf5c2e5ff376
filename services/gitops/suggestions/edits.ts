import { FleetlogError } from "../../../schemas/errors.ts";
import type { Edit } from "../../../schemas/suggestions.ts";

/** A model writes LF, whatever the file has. */
function inStyleOf(content: string, edits: readonly Edit[]): readonly Edit[] {
  if (!content.includes("\r\n") || /(?<!\r)\n/.test(content)) return edits;
  const crlf = (text: string) => text.replace(/\r?\n/g, "\r\n");
  return edits.map(({ find, replace }) => ({ find: crlf(find), replace: crlf(replace) }));
}

export function withEdits(path: string, content: string, edits: readonly Edit[]): string {
  return inStyleOf(content, edits).reduce((text, { find, replace }, index) => {
    const at = text.indexOf(find);
    if (at >= 0 && !text.includes(find, at + 1))
      return text.slice(0, at) + replace + text.slice(at + find.length);
    const problem = at < 0 ? "is not in the file" : "is there more than once";
    throw new FleetlogError("EDIT_MISMATCH", `${path}: the text of edit ${index + 1} ${problem}`);
  }, content);
}

/** Whether the content is as all the edits would leave it, so that they are a repeat. */
export function hasEdits(content: string, edits: readonly Edit[]): boolean {
  return inStyleOf(content, edits).every(({ find, replace }) => {
    const rest = replace.includes(find) ? content.split(replace) : [content];
    return content.includes(replace) && !rest.some((part) => part.includes(find));
  });
}
