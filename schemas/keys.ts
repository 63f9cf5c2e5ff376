import { z } from "zod";
import type { Fact } from "./envelope.ts";

export const grants = [
  "alerts",
  "audits",
  "classes",
  "exec",
  "forensics",
  "keys",
  "operate",
  "suggest",
  "tasks",
  "vcs",
] as const;
export const Grant = z.enum(grants);
export type Grant = z.infer<typeof Grant>;

export const KeyName = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,62}$/, "expected up to 63 letters, digits or . _ -");

export const NewKey = z.strictObject({ name: KeyName, grants: z.array(Grant).max(16).default([]) });

export const KeyView = z
  .object({
    id: z.string(),
    name: z.string(),
    identity: z.string(),
    grants: z.array(Grant),
    created_at: z.string(),
    created_by: z.string(),
    revoked_at: z.string().nullable(),
  })
  .meta({ id: "Key" });
export type KeyView = z.infer<typeof KeyView>;

export const CreatedKey = KeyView.extend({ token: z.string() });
export type CreatedKey = z.infer<typeof CreatedKey>;

export const KeyList = z.object({ keys: z.array(KeyView) });
export type KeyList = z.infer<typeof KeyList>;

/** A pull request that a task is confined to. */
export const Confinement = z.object({
  repository: z.string(),
  branch: z.string(),
  number: z.int(),
});
export type Confinement = z.infer<typeof Confinement>;

/** The task that a token was issued for. */
export const TaskScope = z.object({
  id: z.string(),
  /** Who asked, and whose roles apply. Absent when nobody did. */
  asker: z.string().optional(),
  /** The session's id, for traces and the audit trail. */
  context: z.string(),
  record: z.string().optional(),
  pullRequest: Confinement.optional(),
  traceparent: z.string().optional(),
});
export type TaskScope = z.infer<typeof TaskScope>;

export const CallerView = z.object({
  identity: z.string(),
  grants: z.array(Grant),
  task: TaskScope.optional(),
});
export type CallerView = z.infer<typeof CallerView>;

export const keyCreated = "fleetlog.key.created.v1";
export const keyRevoked = "fleetlog.key.revoked.v1";

export const tokenIssued = "fleetlog.token.issued.v1";
export const tokenWithdrawn = "fleetlog.token.withdrawn.v1";

/** What an expiring token stands for: a console session, a task or a service. */
export interface Issued {
  identity: string;
  grants: Grant[];
  task?: TaskScope;
  /** A service may say on whose behalf it calls. */
  service?: true;
  expires_at: string;
}

export const IssuedToken = z.object({ token: z.string(), expires_at: z.string() });
export type IssuedToken = z.infer<typeof IssuedToken>;

export type KeyFact =
  | Fact<typeof tokenIssued, Issued & { hash: string }>
  | Fact<typeof tokenWithdrawn, { hash: string }>
  | Fact<typeof keyCreated, { hash: string; name: string; grants: Grant[] }>
  | Fact<typeof keyRevoked, { hash: string; name: string }>;
