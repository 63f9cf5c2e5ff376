import { z } from "zod";
import { markerLine, markersIn } from "../runtime/markdown.ts";
import { idScheme } from "./identity.ts";

/** What follows `name:` in each marker of that name. */
export function markerValues(body: string, name: string): string[] {
  return markersIn(body)
    .filter((marker) => marker.startsWith(`${name}:`))
    .map((marker) => marker.slice(name.length + 1).trim());
}

export function idsMarker(name: string, ids: readonly string[]): string {
  return markerLine(`${name}: ${JSON.stringify(ids.toSorted())}`);
}

export function findingsBlock(ids: readonly string[]): string {
  return `${idsMarker("audit-findings", ids)}\n${markerLine(`audit-id-scheme: ${idScheme}`)}`;
}

const Ids = z.array(z.string().regex(/^[a-z0-9][a-z0-9._-]{0,99}$/));

function idsIn(body: string, name: string): string[] | undefined {
  try {
    return Ids.parse(JSON.parse(markerValues(body, name).at(-1) ?? ""));
  } catch {
    return undefined;
  }
}

/** The findings that a body names. Undefined if it has no block that can be read. */
export function readBlock(body: string): { ids: string[]; scheme: number } | undefined {
  const listed = idsIn(body, "audit-findings");
  if (!listed) return undefined;
  const others = ["audit-findings-all", "audit-held-ids"].flatMap(
    (name) => idsIn(body, name) ?? [],
  );
  const scheme = Number(markerValues(body, "audit-id-scheme").at(-1));
  return { ids: [...new Set([...listed, ...others])], scheme };
}
