import { z } from "zod";

/** `login` is as the REST API spells it: an App is `slug[bot]`. */
export const Account = z.object({ login: z.string(), bot: z.boolean() });
export type Account = z.infer<typeof Account>;

const thread = {
  number: z.int(),
  node_id: z.string(),
  url: z.string(),
  title: z.string(),
  body: z.string(),
  author: Account,
  labels: z.array(z.string()),
  created_at: z.string(),
  updated_at: z.string(),
  closed_at: z.string().nullable(),
};

export const Issue = z.object({
  ...thread,
  state: z.enum(["open", "closed"]),
  /** Such as `completed` or `not_planned`. */
  state_reason: z.string().nullable(),
});
export type Issue = z.infer<typeof Issue>;

/** A pull request. */
export const Proposal = z.object({
  ...thread,
  state: z.enum(["open", "closed", "merged"]),
  draft: z.boolean(),
  branch: z.string(),
  /** The branch's tip, or what it was when the proposal closed. */
  revision: z.string(),
  /** Whether the branch is in another repository. */
  fork: z.boolean(),
  base: z.string(),
  merged_at: z.string().nullable(),
  merge_revision: z.string().nullable(),
});
export type Proposal = z.infer<typeof Proposal>;

export const CommentKind = z.enum(["conversation", "inline", "review"]);

export const Comment = z.object({
  kind: CommentKind,
  /** Unique among all kinds. Markers are keyed on it. */
  node_id: z.string(),
  /** Unique within its kind. */
  id: z.number(),
  url: z.string(),
  author: Account,
  body: z.string(),
  created_at: z.string(),
  /** Later than `created_at` after an edit. GitHub does not date a review's edits. */
  updated_at: z.string(),
  /** Where an inline comment is. */
  path: z.string().optional(),
  line: z.int().optional(),
});
export type Comment = z.infer<typeof Comment>;

export const Commit = z.object({
  revision: z.string(),
  message: z.string(),
  /** The account that GitHub matched to the author's address. */
  author: Account.nullable(),
  committed_at: z.string(),
});
export type Commit = z.infer<typeof Commit>;

export const ChangedFile = z.object({
  path: z.string(),
  /** Such as `added`, `modified`, `removed` or `renamed`. */
  status: z.string(),
  previous_path: z.string().optional(),
});
export type ChangedFile = z.infer<typeof ChangedFile>;

export const ThreadEvent = z.object({
  node_id: z.string(),
  event: z.enum(["labeled", "unlabeled", "closed", "reopened", "merged"]),
  actor: Account,
  label: z.string().optional(),
  created_at: z.string(),
});
export type ThreadEvent = z.infer<typeof ThreadEvent>;

const about = {
  /** The same by webhook, redelivery or poll. A comment's is its node id, also after an edit. */
  id: z.string(),
  repository: z.string(),
  number: z.int(),
};

/** What GitHub told us. Inputs come repeated and out of order: read the present before acting. */
export const GithubInput = z.discriminatedUnion("kind", [
  /** A comment was written or edited. Empty and pending reviews are left out. */
  z.object({
    kind: z.literal("comment"),
    ...about,
    on: z.enum(["issue", "proposal"]),
    comment: Comment,
  }),
  /** An issue was opened or changed. The verb `issue-events` says who labelled or closed it. */
  z.object({ kind: z.literal("issue"), ...about, issue: Issue }),
  z.object({ kind: z.literal("proposal"), ...about, proposal: Proposal }),
  /** Follows anybody's merged proposal. `complete` is false past GitHub's 3,000 files. */
  z.object({
    kind: z.literal("merge"),
    ...about,
    proposal: Proposal,
    merged_by: Account.nullable(),
    files: z.array(ChangedFile),
    complete: z.boolean(),
  }),
]);
export type GithubInput = z.infer<typeof GithubInput>;

/** For each of GitHub's lists, the time before which all of it has been read. */
export const PollCursor = z.object({
  threads: z.iso.datetime(),
  conversation: z.iso.datetime(),
  inline: z.iso.datetime(),
  review: z.iso.datetime(),
  /** Digests of the inputs that the last poll found, which the next may find again. */
  seen: z.array(z.string()),
});
export type PollCursor = z.infer<typeof PollCursor>;
