import type { Comment } from "../../../schemas/forge.ts";
import { maxComments, type ParsedRequest } from "../../../schemas/vcs.ts";
import { GithubComment, GithubReview } from "../../runtime/github-objects.ts";
import { findOrMake, parsed } from "./api.ts";
import type { Call, Handlers } from "./call.ts";
import { marked, maxSearched, ownership, withMarker } from "./threads.ts";

function listConversation(call: Call, number: number, limit: number) {
  return call.api.list(`/issues/${number}/comments`, {}, GithubComment, limit);
}

function byTime(one: Comment, other: Comment): number {
  return Date.parse(one.created_at) - Date.parse(other.created_at) || one.id - other.id;
}

async function merged(call: Call, lists: { items: Comment[]; complete: boolean }[]) {
  const all = lists.flatMap(({ items }) => items).sort(byTime);
  return {
    comments: all.slice(0, maxComments).map(await ownership(call)),
    complete: all.length <= maxComments && lists.every(({ complete }) => complete),
  };
}

async function comment(
  call: Call,
  { number, body, marker, unless }: ParsedRequest<"issue-comment">,
) {
  const withOwn = await ownership(call);
  const markers = marker ? [marker, ...unless] : unless;
  const find = async () => {
    if (markers.length === 0) return undefined;
    const { items, complete } = await listConversation(call, number, maxSearched);
    return marked({ items: items.map(withOwn), complete }, markers);
  };
  const { value, created } = await findOrMake(find, async () => {
    const text = { body: withMarker(body, marker) };
    const answer = await call.api.write("POST", `/issues/${number}/comments`, text);
    return withOwn(parsed(GithubComment, answer));
  });
  if (created) await call.changed({ number, url: value.url });
  return { comment: value, created };
}

export const commentVerbs: Handlers<
  `${"issue" | "proposal"}-${"comment" | "comments"}` | "proposal-acknowledge"
> = {
  "issue-comment": comment,
  "proposal-comment": comment,

  "issue-comments": async (call, { number }) =>
    merged(call, [await listConversation(call, number, maxComments)]),

  "proposal-comments": async (call, { number }) =>
    merged(
      call,
      await Promise.all([
        listConversation(call, number, maxComments),
        call.api.list(`/pulls/${number}/comments`, {}, GithubComment, maxComments),
        call.api.list(`/pulls/${number}/reviews`, {}, GithubReview, maxComments),
      ]),
    ),

  async "proposal-acknowledge"(call, { number, comment: { kind, id }, reaction }) {
    if (kind === "review") return { changed: false };
    const path = `/${kind === "inline" ? "pulls" : "issues"}/comments/${id}/reactions`;
    const changed = (await call.api.write("POST", path, { content: reaction })).status === 201;
    if (changed) await call.changed({ number });
    return { changed };
  },
};
