import { z } from "zod";
import type { GithubInput, PollCursor } from "../../../schemas/forge.ts";
import type { SeenProposal } from "../../../schemas/vcs.ts";
import {
  commentInput,
  digestOf,
  GithubComment,
  GithubReview,
  issueInput,
  proposalInput,
  Time,
} from "../../runtime/github-objects.ts";
import { absent, parsed } from "./api.ts";
import type { Call, Handlers } from "./call.ts";
import { IssueOnly } from "./issues.ts";
import { getProposal, listProposals } from "./proposals.ts";
import { maxSearched } from "./threads.ts";

/** GitHub's lists lag behind its clock, so the last minute is read again by the next poll. */
const settleMs = 60_000;
const firstLookBackMs = 3_600_000;
const maxOpenThreads = 1000;

const Listed = z.looseObject({ updated_at: Time });
const ListedReview = z.looseObject({ id: z.number(), submitted_at: Time.nullish() });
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

/** Past the last item, if there was one, but not into what has yet to settle. */
function advanced(since: string, settledMs: number, lastMs?: number): string {
  return lastMs ? timeAt(Math.max(Date.parse(since), Math.min(settledMs, lastMs + 1000))) : since;
}

/**
 * What has changed in a list, oldest first. A backlog is read a page at a time, each from its own
 * `since`, which an edit meanwhile cannot shift. While nothing changes `since` stays, and so the
 * request is answered 304.
 */
async function changesIn(call: Call, path: string, since: string, filter = {}) {
  const query = { ...filter, sort: "updated", direction: "asc", since };
  const items: z.infer<typeof Listed>[] = [];
  let settledMs = 0;
  let lastMs: number | undefined;
  for await (const page of call.api.pages(path, query, Listed)) {
    items.push(...page.items);
    settledMs ||= page.timeMs - settleMs;
    const last = items.at(-1);
    if (!last) break;
    lastMs = Date.parse(last.updated_at);
    if (page.more && Date.parse(since) < lastMs && lastMs < settledMs) {
      return { items, since: timeAt(lastMs), more: true, settledMs };
    }
  }
  return { items, since: advanced(since, settledMs, lastMs), more: false, settledMs };
}

async function threadInput(call: Call, data: unknown): Promise<GithubInput[]> {
  const issue = parsed(IssueOnly, { data });
  if (issue) return [issueInput(call.repository, issue)];
  const { number } = parsed(Numbered, { data });
  const proposal = await getProposal(call, number).catch(absent);
  return proposal ? [inputOf(call, proposal)] : [];
}

function inputOf({ repository }: Call, { own: _own, ...proposal }: SeenProposal): GithubInput {
  return proposalInput(repository, proposal);
}

function commentOf({ repository }: Call, data: unknown): GithubInput {
  const { on, number } = parsed(Placed, { data });
  return commentInput(repository, on, number, parsed(GithubComment, { data }));
}

/**
 * No list has a repository's reviews, and one need not change its pull request's `updated_at`, so
 * each pull request is asked. A review also publishes inline comments that were drafted earlier.
 */
async function reviewsOn(call: Call, proposals: SeenProposal[], since: string, settledMs: number) {
  const list = async <S extends z.ZodType>(path: string, schema: S) =>
    (await call.api.list(path, {}, schema, maxSearched)).items;
  const inputs: GithubInput[] = [];
  let lastMs: number | undefined;
  for (const { number } of proposals) {
    const reviews = (await list(`/pulls/${number}/reviews`, ListedReview)).filter(
      ({ submitted_at }) => Date.parse(submitted_at ?? "") >= Date.parse(since),
    );
    if (reviews.length === 0) continue;
    for (const data of reviews) {
      const review = parsed(GithubReview, { data });
      if (review) inputs.push(commentInput(call.repository, "proposal", number, review));
      lastMs = Math.max(lastMs ?? 0, Date.parse(data.submitted_at ?? ""));
    }
    const ids = new Set<unknown>(reviews.map(({ id }) => id));
    for (const data of await list(`/pulls/${number}/comments`, Listed)) {
      if (ids.has(data.pull_request_review_id)) inputs.push(commentOf(call, data));
    }
  }
  return { inputs, since: advanced(since, settledMs, lastMs) };
}

async function openThreads(call: Call, proposals: SeenProposal[]): Promise<GithubInput[]> {
  const { items } = await call.api.list("/issues", { state: "open" }, IssueOnly, maxOpenThreads);
  return [
    ...items.reverse().map((issue) => issueInput(call.repository, issue)),
    ...proposals.map((proposal) => inputOf(call, proposal)),
  ];
}

function firstCursor(): PollCursor {
  const since = timeAt(Date.now() - firstLookBackMs);
  return { threads: since, conversation: since, inline: since, review: since, seen: [] };
}

export const pollVerbs: Handlers<"poll"> = {
  async poll(call, request) {
    const { cursor = firstCursor() } = request;
    const threads = await changesIn(call, "/issues", cursor.threads, { state: "all" });
    const conversation = await changesIn(call, "/issues/comments", cursor.conversation);
    const inline = await changesIn(call, "/pulls/comments", cursor.inline);
    const { proposals } = await listProposals(call, { state: "open" }, maxOpenThreads);
    const ours = proposals.filter(({ own }) => own);
    const reviews = await reviewsOn(call, ours, cursor.review, threads.settledMs);
    const inputs = request.cursor ? [] : await openThreads(call, proposals);
    for (const data of threads.items) inputs.push(...(await threadInput(call, data)));
    for (const data of [...conversation.items, ...inline.items]) inputs.push(commentOf(call, data));
    inputs.push(...reviews.inputs);
    const found = new Map(inputs.map((input) => [digestOf(input), input]));
    const seen = new Set(cursor.seen);
    return {
      inputs: [...found].filter(([digest]) => !seen.has(digest)).map(([, input]) => input),
      cursor: {
        threads: threads.since,
        conversation: conversation.since,
        inline: inline.since,
        review: reviews.since,
        seen: [...found.keys()],
      },
      more: threads.more || conversation.more || inline.more,
    };
  },
};
