import { z } from "zod";
import { FleetlogError } from "./errors.ts";
import type { ManagedRepository } from "./variables/repository-list.ts";

export { BranchName, ManagedRepository, RepositoryName } from "./variables/repository-list.ts";

/** Where the branches that fleetlog makes live. */
export const branchPrefix = "platform-agent/";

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
