import { z } from "zod";
import type { Fact } from "./envelope.ts";
import { ClassName, PremiseText, RecordId, splitRecord } from "./names.ts";
import { BranchName, FilePath, RepositoryName, Revision } from "./repositories.ts";
import { maxTitleLength } from "./vcs.ts";
import type { Moved } from "./writes.ts";

export const maxSuggestionBytes = 16 * 1024 * 1024;

/** As strict as a record's own name, because it becomes part of a URL. */
const CitedRecord = z.string().refine((name) => {
  const { className, id } = splitRecord(name);
  return (
    name.includes("/") && ClassName.safeParse(className).success && RecordId.safeParse(id).success
  );
}, "expected CLASS/ID, such as incidents/inc-4471");

const repository = RepositoryName.optional().describe("OWNER/NAME. Needed if several are managed");
const branch = BranchName.describe(
  "platform-agent/<change_type>-<target_id>, such as platform-agent/scale-payments-api",
);

export const PrepareRequest = z.strictObject({ repository, branch });
export type PrepareRequest = z.infer<typeof PrepareRequest>;

const PullRequest = z.object({ number: z.int(), url: z.string() });

export const Prepared = z.object({
  repository: z.string(),
  branch: z.string(),
  base: z.string(),
  base_revision: Revision,
  /** The tip to build on, or null for a branch that is still to be cut. */
  revision: Revision.nullable(),
  pull_request: PullRequest.nullable(),
  /** A git bundle in base64. */
  bundle: z.string(),
});
export type Prepared = z.infer<typeof Prepared>;

const described = {
  repository,
  branch,
  title: z
    .string()
    .trim()
    .min(1)
    .max(maxTitleLength - 16)
    .regex(/^\P{Cc}*$/u, "expected one line")
    .optional()
    .describe("Such as: fix(payments): raise the memory limit. Needed to open a pull request"),
  body: z.string().max(60_000).optional().describe("Markdown: what changes, why, and the risk"),
  record: CitedRecord.optional().describe("The record that this carries out, as CLASS/ID"),
  based_on: z
    .array(PremiseText)
    .min(1)
    .max(20)
    .optional()
    .describe('With record: the premises from read_record, such as ["planned_action@2"]'),
  idempotency_key: z
    .string()
    .regex(/^[ -~]{1,200}$/)
    .optional()
    .describe("Any unique text. A repeat with it gets the first answer, whatever happened since"),
};

/** What a model was shown in place of a secret must not replace the secret. */
const NewText = z
  .string()
  .refine((text) => !text.includes("[REDACTED_"), "holds a redaction mark; use edits around it");

const Edit = z.strictObject({ find: z.string().min(1), replace: NewText });
export type Edit = z.infer<typeof Edit>;

const FileChange = z
  .strictObject({
    path: FilePath,
    content: NewText.nullable().optional().describe("The whole new text. null deletes the file"),
    edits: z
      .array(Edit)
      .min(1)
      .max(100)
      .optional()
      .describe("In place of content, applied in order. Each find must occur exactly once"),
  })
  .refine(({ content, edits }) => (content === undefined) !== !edits, "give content or edits");

export const FilesSuggestion = z.strictObject({
  ...described,
  files: z
    .array(FileChange)
    .min(1)
    .max(1000)
    .refine(
      (all) => new Set(all.map(({ path }) => path)).size === all.length,
      "a path is repeated",
    ),
  revision: Revision.optional().describe(
    "The revision that read_repository gave. Needed to send whole files to an existing branch",
  ),
  message: z.string().trim().min(1).max(10_000).optional().describe("The commit's. Default: title"),
});
export type FilesSuggestion = z.infer<typeof FilesSuggestion>;

export const CommitsSuggestion = z.strictObject({
  ...described,
  /** The branch's tip as it was read. */
  expected: Revision.nullable(),
  /** Absent when the branch has them all already. */
  commits: z
    .strictObject({
      /** Newest first. */
      revisions: z.array(Revision).min(1).max(1000),
      base_revision: Revision,
      bundle: z.string().min(1),
    })
    .optional(),
});
export type CommitsSuggestion = z.infer<typeof CommitsSuggestion>;

export const Submitted = PullRequest.extend({
  repository: z.string(),
  branch: z.string(),
  head: Revision,
  /** False when the pull request was there already. */
  opened: z.boolean(),
  /** False when the branch had the change already. */
  pushed: z.boolean(),
});
export type Submitted = z.infer<typeof Submitted>;

export const ReadRequest = z.strictObject({
  repository,
  branch: BranchName.optional().describe("The branch that you will change. Default: the base"),
  paths: z.array(FilePath).min(1).max(50).optional().describe("Files to read. Omit it to list"),
  folder: z.string().max(1024).optional().describe("List only this folder and those in it"),
  after: z.string().max(1024).optional().describe("The last answer's next"),
});
export type ReadRequest = z.infer<typeof ReadRequest>;

export interface Topic {
  repository: string;
  branch: string;
}

export interface Citation {
  record: string;
  based_on: string[];
}

export const suggestionRequested = "fleetlog.suggestion.requested.v1";
export const suggestionSubmitted = "fleetlog.suggestion.submitted.v1";
export const suggestionRefused = "fleetlog.suggestion.refused.v1";
export const suggestionOutdated = "fleetlog.suggestion.outdated.v1";
export const suggestionMerged = "fleetlog.suggestion.merged.v1";
export const suggestionLapsed = "fleetlog.suggestion.lapsed.v1";

type About<Data> = Topic & { citation?: Citation } & Data;

export interface Outdated extends Topic {
  citation: Citation;
  moved: Omit<Moved, "current_evidence">[];
  number?: number;
  /** While a submit is under way: the time by which its pull request is open, if it ever is. */
  opens_by?: string;
}

/** Digests of the caller with its idempotency key, and of the request. */
export interface Repeat {
  key: string;
  hash: string;
}

export interface Merged extends Topic {
  number: number;
  url: string;
  /** On the base branch. */
  commit: string | null;
  paths: string[];
}

export type SuggestionFact =
  | Fact<typeof suggestionRequested, About<{ title?: string }>>
  | Fact<typeof suggestionSubmitted, About<Submitted & { task?: string; repeat?: Repeat }>>
  | Fact<typeof suggestionMerged, About<Merged>>
  | Fact<typeof suggestionRefused, About<{ message?: string; moved?: Moved[] }>>
  | Fact<typeof suggestionOutdated, Outdated>
  | Fact<typeof suggestionLapsed, About<{ number?: number; reason: string }>>;
