import { z } from "zod";
import { FleetlogError, hasCode } from "../../../schemas/errors.ts";
import type { Account, Issue, Proposal } from "../../../schemas/forge.ts";
import { hasLabel, sameName } from "../../../schemas/repositories.ts";
import type { ParsedRequest } from "../../../schemas/vcs.ts";
import { GithubAccount } from "../../runtime/github-objects.ts";
import { markerLine, markersIn } from "../../runtime/markdown.ts";
import { absent } from "./api.ts";
import type { Call } from "./call.ts";

// What issues and pull requests have in common.

/** Whoever closed a thread is named only in its form as an issue. */
export const Closing = z.object({ closed_by: z.null().default(null).or(GithubAccount) });

/** The most that is searched for a marker. */
export const maxSearched = 10_000;

export async function ownership(call: Call) {
  const { login } = await call.self();
  return <T extends { author: Account; fork?: boolean }>(item: T) => ({
    ...item,
    own: sameName(item.author.login, login) && !item.fork,
  });
}

export function withMarker(body: string, marker?: string): string {
  if (!marker || markersIn(body).includes(marker)) return body;
  return `${body.trimEnd()}\n\n${markerLine(marker)}`;
}

/** The first of ours with one of the markers. It throws rather than miss one in a list cut short. */
export function marked<T extends { own: boolean; body: string }>(
  { items, complete }: { items: T[]; complete: boolean },
  markers: readonly string[],
): T | undefined {
  const found = items.find(
    ({ own, body }) => own && markersIn(body).some((marker) => markers.includes(marker)),
  );
  if (found || complete) return found;
  throw new FleetlogError("TOO_LARGE", `there is too much to search for the marker ${markers[0]}`);
}

/** GitHub's editor saves CRLF, and GitHub trims the ends. */
function sameText(one: string, other: string): boolean {
  return one.replaceAll("\r\n", "\n").trim() === other.replaceAll("\r\n", "\n").trim();
}

/** Writes only what differs, and says whether anything did. */
export async function updateThread(
  call: Call,
  thread: Issue | Proposal,
  wanted: Partial<ParsedRequest<"issue-update">>,
): Promise<boolean> {
  const { title = thread.title, body = thread.body, add_labels = [], remove_labels = [] } = wanted;
  const text = {
    ...(!sameText(title, thread.title) && { title }),
    ...(!sameText(body, thread.body) && { body }),
  };
  const labels = add_labels.filter((name) => !hasLabel(thread, name));
  const unwanted = remove_labels.filter(
    (name) => hasLabel(thread, name) && !add_labels.some((added) => sameName(added, name)),
  );
  const { api } = call;
  const labelsPath = `/issues/${thread.number}/labels`;
  const writes: Write[] = [];
  if (Object.keys(text).length > 0) writes.push(() => api.write("PATCH", pathOf(thread), text));
  if (labels.length > 0) writes.push(() => api.write("POST", labelsPath, { labels }));
  for (const name of unwanted)
    writes.push(() =>
      api.write("DELETE", `${labelsPath}/${encodeURIComponent(name)}`).catch(absent),
    );
  if (writes.length === 0) return false;
  await change(call, thread, writes);
  return true;
}

export async function closeThread(call: Call, thread: Issue | Proposal, reason?: string) {
  if (thread.state !== "open") return false;
  const body = { state: "closed", state_reason: reason };
  await change(call, thread, [() => call.api.write("PATCH", pathOf(thread), body)]);
  return true;
}

function pathOf(thread: Issue | Proposal): string {
  return `/${"branch" in thread ? "pulls" : "issues"}/${thread.number}`;
}

type Write = () => Promise<unknown>;

/** Logs the change also when some of it was or may have been made, which no repeat would tell. */
async function change(call: Call, { number, url }: Issue | Proposal, writes: Write[]) {
  for (const [made, write] of writes.entries()) {
    await write().catch(async (error) => {
      if (hasCode(error, "FORGE_UNAVAILABLE")) await call.changed({ number, url, uncertain: true });
      else if (made > 0) await call.changed({ number, url });
      throw error;
    });
  }
  await call.changed({ number, url });
}
