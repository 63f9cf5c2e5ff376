import { z } from "zod";
import type { GithubInput, PollCursor } from "../../../schemas/forge.ts";
import {
  commentInput,
  digestOf,
  GithubComment,
  issueInput,
  proposalInput,
  Time,
} from "../../runtime/github-objects.ts";
import { absent, parsed } from "./api.ts";
import type { Call, Handlers } from "./call.ts";
import { listReviews } from "./comments.ts";
import { IssueOnly } from "./issues.ts";
import { getProposal, listProposals } from "./proposals.ts";
import { maxSearched } from "./threads.ts";

/** GitHub's lists lag behind its clock, so the last minute is read again by the next poll. */
const settleMs = 60_000;
const firstLookBackMs = 3_600_000;
const maxOpenThreads = 1000;

const Listed = z.looseObject({ updated_at: Time });
const Numbered = z.object({ number: z.int() });
const Placed = z
  .object({
    html_url: z.string(),
    issue_url: z.string().optional(),
    pull_request_url: z.string().optional(),
  })
  .transform(({ html_url, issue_url, pull_request_url }) => ({
    on: /\/pull\/\d+(\/files)?#/.test(html_url) ? ("proposal" as const) : ("issue" as const),
    number: Number((pull_request_url ?? issue_url)?.split("/").at(-1)),
  }));

function timeAt(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, 19)}Z`;
}

/**
 * What has changed in a list, oldest first. A backlog is read a page at a time, each from its own
 * `since`, which an edit meanwhile cannot shift. While nothing changes `since` stays, and so the
 * request is answered 304.
 */
async function changesIn(call: Call, path: string, since: string, filter = {}) {
  const query = { ...filter, sort: "updated", direction: "asc", since };
  const sinceMs = Date.parse(since);
  const items: z.infer<typeof Listed>[] = [];
  let settledMs: number | undefined;
  let untilMs = sinceMs;
  for await (const page of call.api.pages(path, query, Listed)) {
    items.push(...page.items);
    settledMs ??= page.timeMs - settleMs;
    const last = items.at(-1);
    if (!last) break;
    const lastMs = Date.parse(last.updated_at);
    if (page.more && sinceMs < lastMs && lastMs < settledMs) {
      return { items, since: timeAt(lastMs), more: true };
    }
    untilMs = Math.max(sinceMs, Math.min(settledMs, lastMs + 1000));
  }
  return { items, since: timeAt(untilMs), more: false };
}

/** No list has every pull request's reviews, but a review counts as a change to its pull request. */
async function threadInputs(
  call: Call,
  data: unknown,
  reviewsSince: string,
): Promise<GithubInput[]> {
  const { repository } = call;
  const issue = parsed(IssueOnly, { data });
  if (issue) return [issueInput(repository, issue)];
  const { number } = parsed(Numbered, { data });
  const seen = await getProposal(call, number).catch(absent);
  if (!seen) return [];
  const { own: _own, ...proposal } = seen;
  const reviews = (await listReviews(call, number, maxSearched)).items
    .filter(({ created_at }) => Date.parse(created_at) >= Date.parse(reviewsSince))
    .map((review) => commentInput(repository, "proposal", number, review));
  return [proposalInput(repository, proposal), ...reviews];
}

async function openThreads(call: Call): Promise<GithubInput[]> {
  const { repository } = call;
  const { items } = await call.api.list("/issues", { state: "open" }, IssueOnly, maxOpenThreads);
  const { proposals } = await listProposals(call, { state: "open" }, maxOpenThreads);
  return [
    ...items.reverse().map((issue) => issueInput(repository, issue)),
    ...proposals.map(({ own: _own, ...proposal }) => proposalInput(repository, proposal)),
  ];
}

function firstCursor(): PollCursor {
  const since = timeAt(Date.now() - firstLookBackMs);
  return { threads: since, conversation: since, inline: since, review: since, seen: [] };
}

export const pollVerbs: Handlers<"poll"> = {
  async poll(call, request) {
    const { cursor = firstCursor() } = request;
    const inputs = request.cursor ? [] : await openThreads(call);
    const threads = await changesIn(call, "/issues", cursor.threads, { state: "all" });
    for (const data of threads.items)
      inputs.push(...(await threadInputs(call, data, cursor.review)));
    const conversation = await changesIn(call, "/issues/comments", cursor.conversation);
    const inline = await changesIn(call, "/pulls/comments", cursor.inline);
    for (const data of [...conversation.items, ...inline.items]) {
      const { on, number } = parsed(Placed, { data });
      inputs.push(commentInput(call.repository, on, number, parsed(GithubComment, { data })));
    }
    const found = new Map(inputs.map((input) => [digestOf(input), input]));
    const seen = new Set(cursor.seen);
    return {
      inputs: [...found].filter(([digest]) => !seen.has(digest)).map(([, input]) => input),
      cursor: {
        threads: threads.since,
        conversation: conversation.since,
        inline: inline.since,
        // A pull request further on in the backlog may have older reviews.
        review: threads.more ? cursor.review : threads.since,
        seen: [...found.keys()],
      },
      more: threads.more || conversation.more || inline.more,
    };
  },
};
