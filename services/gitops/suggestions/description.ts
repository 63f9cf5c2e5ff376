import type { Citation, Outdated } from "../../../schemas/suggestions.ts";
import { markerLine, markersIn } from "../../runtime/markdown.ts";
import { code, prose } from "../markup.ts";
import { digestOf } from "./kind.ts";

// A description starts with what fleetlog vouches for, where the caller's Markdown cannot hide it.
const divider = markerLine("agent-description");
const citesLine = /^(Based on |<!-- agent-cites:)/;

export interface Round {
  asker: string;
  /** The executor, when it is not the asker who calls. */
  through?: string;
  /** Tells this change from any other, so that a repeat is known after its pull request closed. */
  change: string;
  citation?: Citation;
  body?: string;
}

export function cites(description: string, citation: Citation): boolean {
  return markersIn(description).includes(`agent-cites:${digestOf(citation)}`);
}

export function carries(description: string, change: string): boolean {
  return markersIn(description).includes(`agent-change:${change}`);
}

function premisesOf({ record, based_on }: Citation): string {
  return `${code(record)} at ${based_on.map(code).join(", ")}`;
}

/** Keeps from the `earlier` description who asked, and whatever this round does not replace. */
export function describe({ asker, through, change, citation, body }: Round, earlier = ""): string {
  const at = earlier.indexOf(divider);
  const kept = earlier.slice(0, Math.max(at, 0)).split(/\r?\n/);
  const lines = new Set([
    ...kept.filter((line) => line !== "" && !(citation && citesLine.test(line))),
    `Requested by ${code(asker)}${through ? `, through ${code(through)}` : ""}.`,
    ...(citation
      ? [`Based on ${premisesOf(citation)}.`, markerLine(`agent-cites:${digestOf(citation)}`)]
      : []),
    ...(earlier ? [] : [markerLine(`agent-change:${change}`)]),
  ]);
  const text = body === undefined ? earlier.slice(at < 0 ? 0 : at + divider.length) : prose(body);
  return [...lines, divider, text.replace(/^[\r\n]+/, "")].join("\n\n").trimEnd();
}

export function outdatedComment({ citation, moved }: Outdated): string {
  const moves = moved.map(({ record, field, your_version, current_version, current_author }) => {
    const name = code(field) + (record ? ` of ${code(record)}` : "");
    const author = current_author ? `, by ${code(current_author)}` : "";
    return `- ${name} went from version ${your_version} to ${current_version}${author}.`;
  });
  return [
    `**The plan has moved.** This pull request is based on ${premisesOf(citation)}.`,
    moves.join("\n"),
    "Check that the change is still wanted before you merge it.",
  ].join("\n\n");
}
