import { posix } from "node:path";
import { z } from "zod";

/** The most severe first. */
export const severities = ["critical", "major", "minor"] as const;
export const Severity = z.enum(severities);
export type Severity = z.infer<typeof Severity>;

const maxFindings = 200_000;
export const maxReportBytes = 60 * 1024 * 1024;

const Text = z.string().regex(/\S/, "must not be empty");
const Reason = z.string().refine((text) => text.trim().length >= 16, "give 16 characters or more");
const Name = z
  .string()
  .max(1000)
  .regex(/[A-Za-z0-9]/, "needs a letter or a digit");

/** Models write null as readily as they leave a key out. */
const optional = <Schema extends z.ZodType>(schema: Schema) =>
  schema
    .nullable()
    .transform((value) => value ?? undefined)
    .optional();

function whyNotRepositoryPath(path: string): string | undefined {
  if (path.startsWith("/")) return "must be relative to the top of the repository";
  if (/[\\*?[\]\p{Cc}]|^:/u.test(path)) return "must not hold \\ * ? [ ] or start with a colon";
  const segments = path.split("/");
  if (segments.includes("..")) return "must not hold ..";
  if (segments.some((segment) => segment.toLowerCase() === ".git")) return "must not be in .git";
  return segments.at(-1) === "" || segments.at(-1) === "." ? "must name a file" : undefined;
}

export const FixPath = z
  .string()
  .max(1000)
  .check((context) => {
    const message = whyNotRepositoryPath(context.value);
    if (message) context.issues.push({ code: "custom", message, input: context.value });
  })
  .overwrite((path) => posix.normalize(path));

const Remediation = z
  .object({
    kind: z.enum(["manifest", "gcloud", "manual"]),
    path: z.preprocess((path) => (path === "" ? null : path), optional(FixPath)).optional(),
    note: optional(z.string()),
  })
  .refine(({ kind, path }) => kind !== "manifest" || path, {
    path: ["path"],
    error: "required for a manifest",
  })
  .refine(({ kind, path }) => kind === "manifest" || !path, {
    path: ["path"],
    error: "only a manifest has one",
  });

/** What a finding's id is derived from. */
const identity = {
  check: Text,
  cluster: Name,
  namespace: optional(z.string().max(1000)),
  object: Name,
};
export type Identity = z.infer<z.ZodObject<typeof identity>>;

export const Finding = z.object({
  ...identity,
  severity: Severity,
  title: Text,
  impact: Text,
  evidence: z.object({ command: Text, excerpt: optional(z.string()) }),
  recommendation: z.object({ action: Text, rationale: Text, risk: Text }),
  remediation: Remediation,
});
export type Finding = z.infer<typeof Finding>;

const ProvingCommand = z
  .string()
  .refine(
    (command) =>
      command.trim().length >= 8 &&
      /\b(kubectl|gcloud|gsutil|bq|helm|curl)\b/.test(command) &&
      !/^(echo|printf|cat|jq|yq|grep|true|:|#)(\s|$)/.test(command.trim()),
    "expected the kubectl, gcloud, gsutil, bq, helm or curl command that was run",
  );

const Excused = z.object({ check: Text, reason: Reason });

export const AuditedCluster = z.object({
  name: Name,
  location: Text,
  project: Text,
  limitations: optional(Text),
  checks_run: z.array(z.object({ check: Text, command: ProvingCommand })),
  checks_not_applicable: optional(z.array(Excused)),
});
export type AuditedCluster = z.infer<typeof AuditedCluster>;

export const Declared = z.object({
  ...identity,
  title: Text,
  declaration: z.object({ repo: Text, path: Text, excerpt: Text }),
});
export type Declared = z.infer<typeof Declared>;

/** The shape of findings.json. Unknown keys, such as a finding's `id`, are dropped. */
export const FindingsDocument = z.object({
  audit: Text,
  scope: z.object({
    clusters: z.array(AuditedCluster).min(1, "name at least one cluster that was read"),
    skipped: optional(z.array(z.object({ cluster: Name, reason: Text }))),
  }),
  findings: z.array(Finding).max(maxFindings),
  resolved_because: optional(z.array(z.object({ ...identity, reason: Reason }))),
  declared: optional(z.array(Declared)),
  declared_intent_searched: optional(
    z.array(z.string().regex(/^[\w.-]+\/[\w.-]+@[0-9a-f]{7,64}$/, "expected owner/name@sha")),
  ),
});
export type FindingsDocument = z.infer<typeof FindingsDocument>;

/** What the collector flags. Its cluster is that of the entry it is in. */
export const Candidate = z.object({
  check: Text,
  namespace: identity.namespace,
  object: Name,
  severity: Severity,
  excerpt: z.string(),
  impact: z.string(),
  /** Proves this object alone, where the check's own command lists them all. */
  command: z.string().optional(),
  /** Why a person must decide on the fix. */
  needs_triage: optional(z.union([z.string(), z.boolean()])),
  /** Where the GitOps repository declares the object. */
  declaration: optional(z.looseObject({ path: z.string() })),
});
export type Candidate = z.infer<typeof Candidate>;

export const CollectedCluster = z.object({
  name: Name,
  outcome: z.enum(["collected", "unreachable", "gate-failed", "out-of-scope"]),
  error: z.string().optional(),
  /** A check was evaluated on the whole cluster if it is here, always with `rc` 0. */
  commands: z.array(
    z.object({
      check: Text,
      command: Text,
      rc: z.int(),
      duration_s: z.number(),
      output_sha256: z.string(),
    }),
  ),
  checks_not_applicable: z.array(Excused),
  checks_unevaluated: z.array(z.object({ check: Text, reason: Text })),
  candidates: z.array(Candidate),
});
export type CollectedCluster = z.infer<typeof CollectedCluster>;

export const CollectorManifest = z.object({
  version: z.literal(1),
  checks_revision: z.string(),
  audit: Text,
  started_at: z.iso.datetime({ offset: true }),
  finished_at: z.iso.datetime({ offset: true }),
  clusters: z.array(CollectedCluster),
});
export type CollectorManifest = z.infer<typeof CollectorManifest>;

/** The whole new content of a file. Findings that share a path share its one content. */
export const FixFile = z.object({ path: FixPath, content: z.string() });
export type FixFile = z.infer<typeof FixFile>;
