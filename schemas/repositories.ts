import { z } from "zod";
import { FleetlogError } from "./errors.ts";

/** Where the branches that fleetlog makes live. */
export const branchPrefix = "platform-agent/";

export const RepositoryName = z
  .string()
  .regex(/^[A-Za-z0-9][\w-]{0,99}\/(?!\.\.?$)[\w.-]{1,100}$/, "expected OWNER/NAME");

/** What `git check-ref-format --branch` refuses, and names that git would read as something else. */
const badInBranch =
  /[\p{Cc}\p{Cs} ~^:?*[\\]|\.\.|@\{|\/[/.]|\.lock(\/|$)|[/.]$|^([-+/.]|refs\/|heads\/|(@|HEAD)$)/u;

export const BranchName = z
  .string()
  .min(1)
  .max(200)
  .refine((name) => !badInBranch.test(name), "expected a name that git allows for a branch");

export const ManagedRepository = z.object({
  repository: RepositoryName,
  /** Absent means the repository's default branch. */
  base: BranchName.optional(),
});
export type ManagedRepository = z.infer<typeof ManagedRepository>;

/** `acme/infra, acme/apps@release` */
export const RepositoryList = z
  .string()
  .transform((text) => text.split(/[\s,]+/).filter(Boolean))
  .transform((entries) =>
    entries.map((entry): ManagedRepository => {
      const [repository = "", ...base] = entry.split("@");
      return base.length > 0 ? { repository, base: base.join("@") } : { repository };
    }),
  )
  .pipe(z.array(ManagedRepository).max(500))
  .refine(
    (list) => new Set(list.map(({ repository }) => repository.toLowerCase())).size === list.length,
    "a repository is listed twice",
  );

export const Revision = z.string().regex(/^[0-9a-f]{40}$/, "expected a commit id of 40 hex digits");

const badInPath = /[\p{Cc}\p{Cs}\\]|(^|\/)(\.{0,2}|\.git[. ]*|git~1)(\/|$)/iu;

export const FilePath = z
  .string()
  .max(1024)
  .refine((path) => !badInPath.test(path), "expected a relative path without ., .. or .git in it");

/** GitHub's names of accounts, repositories and labels ignore case. */
export function sameName(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}

export function hasLabel({ labels }: { labels: readonly string[] }, name: string): boolean {
  return labels.some((label) => sameName(label, name));
}

/** The repository of that name or, without a name, the only one. */
export function managedRepository(
  managed: readonly ManagedRepository[],
  name?: string,
): ManagedRepository {
  if (managed.length === 0) {
    throw new FleetlogError("NOT_CONFIGURED", "set FLEETLOG_REPOSITORIES to manage a repository");
  }
  const [found, another] = managed.filter(({ repository }) => !name || sameName(repository, name));
  if (found && !another) return found;
  const names = managed.map(({ repository }) => repository).join(", ");
  if (!name) throw new FleetlogError("INVALID_REQUEST", `name the repository, one of ${names}`);
  throw new FleetlogError("REPOSITORY_NOT_MANAGED", `${name} is not managed here, only ${names}`);
}

/** Protected in every repository, beside its default branch and its configured base. */
export function isAlwaysProtected(branch: string): boolean {
  return /^(main$|master$|production$|run\/)/i.test(branch);
}

export function protectedBranch(branch: string): FleetlogError {
  const message = `${branch} is protected; use a branch under ${branchPrefix}`;
  return new FleetlogError("PROTECTED_BRANCH", message);
}
