import { z } from "zod";
import type { Fact } from "./envelope.ts";
import {
  Account,
  ChangedFile,
  Comment,
  CommentKind,
  Commit,
  GithubInput,
  Issue,
  PollCursor,
  Proposal,
  ThreadEvent,
} from "./forge.ts";
import {
  BranchName,
  FilePath,
  ManagedRepository,
  RepositoryName,
  Revision,
} from "./repositories.ts";

export const maxCloneBytes = 256 * 1024 * 1024;
export const maxBundleBytes = 64 * 1024 * 1024;
export const maxFileBytes = 4 * 1024 * 1024;
export const maxBodyLength = 65_536;
export const maxTitleLength = 256;
export const maxComments = 1000;

/** The text of a hidden comment, such as `agent-answered:IC_kwDO`. */
const Marker = z.string().regex(/^\w[\w:.@/=+-]{0,299}$/, "expected a marker such as name:id");
const Label = z.string().regex(/^[^\p{Cc},]{1,50}$/u, "expected 1 to 50 characters and no comma");
const Labels = z.array(Label).max(100).default([]);
const Title = z.string().trim().min(1);
const Login = z.string().regex(/^[\w-]{1,100}(\[bot\])?$/, "expected a GitHub login");
const State = z.enum(["open", "closed", "all"]);

/** Written by the account that the broker acts as. Only then do its markers count. */
const own = { own: z.boolean() };
export const SeenIssue = Issue.extend(own);
export type SeenIssue = z.infer<typeof SeenIssue>;
/** `own` also needs the branch to be in this repository. */
export const SeenProposal = Proposal.extend(own);
export type SeenProposal = z.infer<typeof SeenProposal>;
export const SeenComment = Comment.extend(own);
export type SeenComment = z.infer<typeof SeenComment>;

/** False when the list was cut at its limit. */
const complete = z.boolean();
/** False when everything was so already, and nothing was written. */
const changed = z.boolean();
const closedBy = { closed_by: Account.nullable() };
const number = z.int().positive();
const limit = z.int().min(1).max(10_000).default(1000);
/** A branch or a revision. Absent means the base branch. */
const ref = BranchName.optional();
/** A folder, with or without its last slash. */
const prefix = z.string().max(1024).optional();

const comment = {
  number,
  body: z.string().min(1),
  /** Is added to the body. Nothing is posted if a comment of ours has it, or one of `unless`. */
  marker: Marker.optional(),
  unless: z.array(Marker).max(10).default([]),
};
const commented = { comment: SeenComment, created: z.boolean() };
/** Oldest first. */
const comments = { comments: z.array(SeenComment), complete };
const update = {
  number,
  title: Title.optional(),
  body: z.string().optional(),
  add_labels: Labels,
  remove_labels: Labels,
};

function verb<Request extends z.ZodRawShape, Result extends z.ZodRawShape>(
  summary: string,
  request: Request,
  result: Result,
) {
  return {
    summary,
    request: z.strictObject({ repository: RepositoryName, ...request }),
    result: z.object(result),
  };
}

/** `POST /v1/vcs/<verb>`. Each is safe to repeat, but for a comment or issue with no marker. */
export const vcsVerbs = {
  capabilities: {
    summary: "List the verbs and the managed repositories",
    request: z.strictObject({}),
    result: z.object({ verbs: z.array(z.string()), repositories: z.array(ManagedRepository) }),
  },
  identity: verb("Say which account the broker acts as", {}, Account.shape),
  permission: verb(
    "Say whether an account may write to the repository",
    { login: Login },
    { write: z.enum(["yes", "no", "unknown"]) },
  ),
  "branch-view": verb(
    "Give the tips of a branch and of the base",
    { branch: BranchName.optional() },
    {
      revision: Revision.nullable(),
      protected: z.boolean(),
      base: z.string(),
      base_revision: Revision,
    },
  ),
  "branch-delete": verb(
    "Delete a spent branch",
    { branch: BranchName, revision: Revision },
    { deleted: z.boolean() },
  ),
  clone: verb(
    "Give the base, and the branch if it exists, as refs/heads/* in a base64 git bundle",
    { branch: BranchName.optional() },
    {
      bundle: z.string(),
      base: z.string(),
      base_revision: Revision,
      revision: Revision.nullable(),
    },
  ),
  publish: verb(
    "Fast-forward a branch to the one ref of a base64 git bundle",
    {
      branch: BranchName,
      /** It may leave out whatever `clone` gave. */
      bundle: z.string().min(1),
      /** The base branch's commit that the work descends from: the merge base. */
      base_revision: Revision,
      /** The branch that the work is for. It must be the base. */
      target: BranchName.optional(),
      /** The branch that the copy was cut from. To publish to that one needs `advance`. */
      cloned_from: BranchName.optional(),
      /** Extends an open proposal of ours. */
      advance: z.boolean().default(false),
      /** The tip as it was read, null for none. Any other tip is `BRANCH_DIVERGED`. */
      expected: Revision.nullable().optional(),
    },
    { revision: Revision, changed },
  ),
  commit: verb(
    "Commit files on top of a branch, which is cut from the base if it is new",
    {
      branch: BranchName,
      message: z.string().trim().min(1).max(maxBodyLength),
      /** Null content deletes the file. */
      files: z
        .array(z.strictObject({ path: FilePath, content: z.string().nullable() }))
        .min(1)
        .max(1000),
      /** Where a new branch is cut. Absent means the base's tip. */
      base_revision: Revision.optional(),
      expected: Revision.nullable().optional(),
    },
    /** `revision` is null if there was no branch and the base has these contents already. */
    { revision: Revision.nullable(), changed, base: z.string() },
  ),
  tree: verb(
    "List the files at a commit",
    { ref, prefix },
    { revision: Revision, paths: z.array(z.string()) },
  ),
  snapshot: verb(
    "Read text files at a commit, a page at a time",
    {
      ref,
      /** Each filter that is given must match. A path that does not exist is left out. */
      paths: z.array(FilePath).max(10_000).optional(),
      prefix,
      suffixes: z.array(z.string()).max(20).optional(),
      /** The last page's `next`, with its `revision` as `ref`. */
      after: z.string().optional(),
    },
    {
      revision: Revision,
      files: z.array(z.object({ path: z.string(), content: z.string() })),
      skipped: z.array(
        z.object({ path: z.string(), reason: z.enum(["too-large", "binary", "link"]) }),
      ),
      next: z.string().nullable(),
    },
  ),
  "label-ensure": verb(
    "Make a label, or correct its colour and description",
    {
      name: Label,
      color: z.string().regex(/^[0-9A-Fa-f]{6}$/, "expected six hex digits"),
      description: z.string().max(100).optional(),
    },
    { changed },
  ),
  "proposal-create": verb(
    "Open a pull request, or adopt the branch's open one, whose text is left as it is",
    {
      branch: BranchName,
      target: BranchName.optional(),
      title: Title,
      body: z.string(),
      labels: Labels,
      draft: z.boolean().default(false),
      /** Is added to the body. One of ours that has it is adopted even after it has closed. */
      marker: Marker.optional(),
      /** The record that it answers, as CLASS/ID, for the log. */
      record: z.string().max(512).optional(),
    },
    { proposal: SeenProposal, created: z.boolean() },
  ),
  "proposal-list": verb(
    "List pull requests, newest first",
    {
      state: State.default("open"),
      branch: BranchName.optional(),
      branch_prefix: z.string().max(200).optional(),
      labels: Labels,
      /** How many are read. `branch_prefix` and `labels` choose among those. */
      limit,
    },
    { proposals: z.array(SeenProposal), complete },
  ),
  "proposal-view": verb(
    "Give a pull request, and who closed or merged it",
    { number },
    { proposal: SeenProposal, ...closedBy },
  ),
  "proposal-update": verb("Change a pull request of ours", update, {
    proposal: SeenProposal,
    changed,
  }),
  "proposal-close": verb(
    "Close a pull request of ours",
    { number },
    { proposal: SeenProposal, changed },
  ),
  "proposal-comment": verb("Comment on a pull request", comment, commented),
  "proposal-comments": verb("List all three kinds of comment", { number }, comments),
  "proposal-commits": verb(
    "List a pull request's commits, oldest first",
    { number },
    { commits: z.array(Commit), complete },
  ),
  "proposal-files": verb(
    "List the files that a pull request changes",
    { number },
    { files: z.array(ChangedFile), complete },
  ),
  "proposal-acknowledge": verb(
    "React to a comment on a pull request or an issue. A review takes no reaction",
    {
      number,
      comment: z.object({ kind: CommentKind, id: z.int().positive() }),
      reaction: z.enum(["eyes", "+1", "-1", "confused", "rocket"]).default("eyes"),
    },
    { changed },
  ),
  "issue-create": verb(
    "Open an issue, unless one of ours, open or closed, has the marker in its body",
    { title: Title, body: z.string(), labels: Labels, marker: Marker.optional() },
    { issue: SeenIssue, created: z.boolean() },
  ),
  "issue-list": verb(
    "List issues, newest first, without pull requests",
    { state: State.default("open"), labels: Labels, limit },
    { issues: z.array(SeenIssue), complete },
  ),
  "issue-view": verb(
    "Give an issue, and who closed it",
    { number },
    { issue: SeenIssue, ...closedBy },
  ),
  "issue-update": verb("Change an issue's labels, or the text of one of ours", update, {
    issue: SeenIssue,
    changed,
  }),
  "issue-close": verb(
    "Close an issue",
    { number, reason: z.enum(["completed", "not_planned"]).default("completed") },
    { issue: SeenIssue, changed },
  ),
  "issue-comment": verb("Comment on an issue", comment, commented),
  "issue-comments": verb("List an issue's comments", { number }, comments),
  "issue-events": verb(
    "List who labelled, closed or reopened an issue or a pull request, oldest first",
    { number },
    { events: z.array(ThreadEvent), complete },
  ),
  poll: verb(
    "Give the issues, pull requests and comments that have changed since a cursor",
    { cursor: PollCursor.optional() },
    { inputs: z.array(GithubInput), cursor: PollCursor, more: z.boolean() },
  ),
};

export type Verb = keyof typeof vcsVerbs;

/** The verbs that can change something on GitHub. */
export function isChanging(verb: Verb): boolean {
  return /^(publish|commit)$|-(create|update|close|delete|ensure|comment|acknowledge)$/.test(verb);
}

export type VerbRequest<V extends Verb> = z.input<(typeof vcsVerbs)[V]["request"]>;
export type ParsedRequest<V extends Verb> = z.output<(typeof vcsVerbs)[V]["request"]>;
export type VerbResult<V extends Verb> = z.output<(typeof vcsVerbs)[V]["result"]>;

/** On `audit.broker`: a verb changed something on GitHub. */
export const forgeChanged = "fleetlog.vcs.changed.v1";
export type ForgeChangedFact = Fact<
  typeof forgeChanged,
  {
    verb: Verb;
    repository: string;
    number?: number;
    branch?: string;
    revision?: string;
    label?: string;
    url?: string;
    /** GitHub did not answer, so it may not have changed. */
    uncertain?: true;
  }
>;

/** On `audit.broker`, with the id `proposed:owner/name#NUMBER`, which a repeat keeps. */
export const proposalOpened = "fleetlog.vcs.proposed.v1";
export type ProposalOpenedFact = Fact<
  typeof proposalOpened,
  { repository: string; proposal: Proposal }
>;
