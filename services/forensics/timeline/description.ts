import type { LoggedEvent } from "../../../schemas/envelope.ts";
import type { EntryKind } from "../../../schemas/timeline.ts";
import { listAt, textAt } from "./data.ts";

export interface Description {
  kind: EntryKind;
  text: string;
  /** For its detail, and not its line. */
  more?: string;
  /** Bookkeeping, which is shown only when asked for. */
  quiet?: boolean;
  /** It went wrong, although its outcome does not say so. */
  failed?: boolean;
  /** Names for what it tells. */
  tells?: string[];
  /** Once another event tells this, it is shown only when asked for, even if it failed. */
  yieldsTo?: string;
  /** Its own page, such as a pull request's. */
  url?: string;
}

export type Text = (...path: string[]) => string;
export type Describer = (text: Text, event: LoggedEvent, cause?: LoggedEvent) => Description;

export const joined = (separator: string, ...parts: (string | false)[]) =>
  parts.filter(Boolean).join(separator);

export function movesIn(holder: unknown): string {
  const moves = listAt(holder, "moved").map((one) => {
    const text: Text = (name) => textAt(one, name);
    const field = joined("/", text("record"), text("field"));
    const move = `${field} had moved from ${text("your_version")} to ${text("current_version")}`;
    return joined(" by ", move, text("current_author"));
  });
  return moves.join(", ");
}

/** By the first word of a type that has no describer: its kind, and whether it is bookkeeping. */
const families = new Map<string, [EntryKind, quiet?: boolean]>([
  ["chat", ["chat", true]],
  ["session", ["chat", true]],
  ["task", ["task", true]],
  ["executor", ["task", true]],
  ["agent", ["task", true]],
  ["token", ["task", true]],
  ["effect", ["effect", true]],
  ["triage", ["triage"]],
  ["suggestion", ["pull-request"]],
  ["review", ["pull-request"]],
  ["finding", ["finding"]],
  ["audit", ["finding"]],
]);

const telling = ["summary", "title", "text", "message", "reason"];

/** From the type's own words, and what its data has by the usual names. */
export const generic: Describer = (text, { type, stream, data, outcome }) => {
  const words = type.replace(/^fleetlog\.|\.v\d+$/g, "").split(".");
  const [kind, quiet] = families.get(words[0] ?? "") ?? [stream === "AUDIT" ? "tool" : "other"];
  const about = joined("#", text("repository"), text("number"));
  const failure = outcome !== "accepted" && (outcome ?? "");
  const said = movesIn(data) || telling.map((name) => text(name)).find(Boolean);
  return {
    kind,
    text: joined(": ", joined(" ", ...words, about, failure), said ?? (about ? "" : text())),
    quiet: quiet || words.at(-1) === "advanced",
    url: text("url"),
  };
};
