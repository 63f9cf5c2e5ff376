import { z } from "zod";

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
