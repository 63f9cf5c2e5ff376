/** It has no width, and parts what GitHub would read as one token. */
const gap = "\u200b";

// GitHub looks for mentions after it has decoded entities.
const mention = /(?<![A-Za-z0-9])(?:@|&#0{0,7}64;|&#x0{0,6}40;|&commat;)(?=[\w&\\<])/gi;
const closingKeyword =
  /(?<![a-z])[cfr](?=(?:(?<=c)lose[sd]?|(?<=f)ix(?:e[sd])?|(?<=r)esolve[sd]?)(?![a-z])[\s:*_~[(<\\]*(?:(?:[\w.-]{1,100}\/[\w.-]{1,100})?(?:#|&#|&num;)|gh-\d|https?:\/\/))/gi;

function withoutReferences(text: string): string {
  return text.replace(mention, `$&${gap}`).replace(closingKeyword, `$&${gap}`);
}

/** Nothing is removed, so no marker can be assembled from the pieces of a nested one. */
export function withoutMarkers(text: string): string {
  return text.replaceAll("<!--", `<${gap}!--`);
}

/**
 * Somebody else's text, which then carries no marker, mentions nobody and closes no issue.
 *
 * - `inline`: for anywhere in Markdown.
 * - `document`: Markdown that will stand after a blank line. Its fenced code stays as written.
 * - `plain`: for a title or a commit message.
 */
export function inert(text: string, place: "inline" | "document" | "plain" = "inline"): string {
  if (place === "plain") return withoutMarkers(withoutReferences(text));
  if (place === "inline") return withoutReferences(text).replaceAll("<!--", "&lt;!--");
  return stretchesOf(text)
    .map(({ code, lines }) => (code ? withoutMarkers : inert)(lines.join("\n")))
    .join("\n");
}

/** Prose and fenced code. After anything that could change what a fence means, all is prose. */
function stretchesOf(text: string): { code: boolean; lines: string[] }[] {
  let stretch = { code: false, lines: [] as string[] };
  const stretches = [stretch];
  const begin = (code: boolean) => {
    stretch = { code, lines: [] };
    stretches.push(stretch);
  };
  let fence: string | undefined;
  let certain = true;
  for (const line of text.split(/\r\n?|\n/)) {
    if (fence) {
      stretch.lines.push(line);
      if (!/^ {0,3}(`+|~+)[ \t]*$/.exec(line)?.[1]?.startsWith(fence)) continue;
      fence = undefined;
      begin(false);
      continue;
    }
    fence = certain ? /^(`{3,}(?=[^`]*$)|~{3,})/.exec(line)?.[1] : undefined;
    if (fence) begin(true);
    else if (/^ {0,3}(<|```|~~~)/.test(line)) certain = false;
    stretch.lines.push(line);
  }
  if (fence) stretch.lines.push(fence);
  return stretches.filter(({ lines }) => lines.length > 0);
}

/** A code block that the text cannot leave. It must stand after a blank line. */
export function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${withoutMarkers(text)}\n${fence}`;
}

export function markerLine(marker: string): string {
  return `<!-- ${marker} -->`;
}

/** The markers that stand on lines of their own. They count only in text that we wrote. */
export function markersIn(body: string): string[] {
  return body
    .split("\n")
    .map((line) => line.trimEnd())
    .filter((line) => line.startsWith("<!-- ") && line.endsWith(" -->"))
    .map((line) => line.slice("<!-- ".length, -" -->".length));
}
