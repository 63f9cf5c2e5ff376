import { hash } from "node:crypto";
import { z } from "zod";
import type { Account, Comment, GithubInput, Issue, Proposal } from "../../schemas/forge.ts";
import { sameName } from "../../schemas/repositories.ts";

const Text = z
  .string()
  .nullish()
  .transform((text) => text ?? "");

/** A deleted account is null, which GitHub shows as ghost. */
export const GithubAccount = z
  .object({ login: z.string(), type: z.string().optional() })
  .nullish()
  .transform((user): Account => ({ login: user?.login ?? "ghost", bot: user?.type === "Bot" }));

export const Time = z.iso.datetime({ offset: true });
const written = { node_id: z.string(), html_url: z.string(), user: GithubAccount, body: Text };

const Thread = z.object({
  ...written,
  number: z.int32(),
  title: z.string(),
  state: z.enum(["open", "closed"]),
  labels: z.array(z.object({ name: z.string() }).transform(({ name }) => name)).default([]),
  created_at: Time,
  updated_at: Time,
  closed_at: Time.nullable(),
});

/** GitHub's objects are the same in a webhook and in the API's answers. */
export const GithubIssue = Thread.extend({
  state_reason: z.string().nullable().default(null),
}).transform(({ html_url: url, user: author, ...rest }): Issue => ({ ...rest, url, author }));

const End = z.object({
  ref: z.string(),
  sha: z.string(),
  repo: z.object({ full_name: z.string() }).nullable(),
});

export const GithubProposal = Thread.extend({
  draft: z.boolean().default(false),
  head: End,
  base: End,
  merged_at: Time.nullable(),
  merge_commit_sha: z.string().nullish(),
}).transform(
  ({ html_url: url, user: author, head, base, merge_commit_sha, ...rest }): Proposal => ({
    ...rest,
    url,
    author,
    state: rest.merged_at ? "merged" : rest.state,
    branch: head.ref,
    revision: head.sha,
    fork: !head.repo || !sameName(head.repo.full_name, base.repo?.full_name ?? ""),
    base: base.ref,
    // Until the merge it names a trial merge.
    merge_revision: (rest.merged_at && merge_commit_sha) || null,
  }),
);

export const GithubComment = z
  .object({
    ...written,
    id: z.number(),
    created_at: Time,
    updated_at: Time,
    diff_hunk: z.string().optional(),
    path: z.string().optional(),
    line: z.int().nullish(),
  })
  .transform(
    ({ html_url: url, user: author, diff_hunk, line, ...rest }): Comment => ({
      ...rest,
      kind: diff_hunk === undefined ? "conversation" : "inline",
      url,
      author,
      ...(line && { line }),
    }),
  );

/** Nothing for a review that is pending or has no summary. */
export const GithubReview = z
  .object({ ...written, id: z.number(), submitted_at: Time.nullish() })
  .transform(({ html_url: url, user: author, submitted_at: time, ...rest }): Comment | undefined =>
    time && rest.body.trim()
      ? { ...rest, kind: "review", url, author, created_at: time, updated_at: time }
      : undefined,
  );

export function commentInput(
  repository: string,
  on: "issue" | "proposal",
  number: number,
  comment: Comment,
): GithubInput {
  return { kind: "comment", id: comment.node_id, repository, number, on, comment };
}

export function issueInput(repository: string, issue: Issue): GithubInput {
  return { kind: "issue", id: versionOf(issue), repository, number: issue.number, issue };
}

export function proposalInput(repository: string, proposal: Proposal): GithubInput {
  const { number } = proposal;
  return { kind: "proposal", id: versionOf(proposal), repository, number, proposal };
}

/** Times are whole seconds, so two versions may share one. */
function versionOf(thread: Issue | Proposal): string {
  const { node_id, updated_at, state, title, labels } = thread;
  const content = [state, title, labels.toSorted(), "revision" in thread && thread.revision];
  return `${node_id}@${updated_at}:${digestOf(content)}`;
}

export function digestOf(value: unknown): string {
  return hash("sha256", JSON.stringify(value), "base64url").slice(0, 16);
}
