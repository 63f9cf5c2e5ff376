import { z } from "zod";
import { FleetlogError } from "../../../schemas/errors.ts";
import { isAlwaysProtected, protectedBranch, sameName } from "../../../schemas/repositories.ts";
import { maxCloneBytes, type SeenProposal } from "../../../schemas/vcs.ts";
import type { Call } from "./call.ts";
import { cloneTooLarge, type Tips } from "./copy.ts";

const Repository = z.object({
  default_branch: z.string(),
  clone_url: z.url({ protocol: /^https?$/ }),
  size: z.number(),
});

export interface Layout {
  url: string;
  base: string;
  defaultBranch: string;
  bytes: number;
}

export async function layoutOf(call: Call): Promise<Layout> {
  const { default_branch, clone_url, size } = await call.api.get("", Repository);
  const base = call.base ?? default_branch;
  return { url: clone_url, base, defaultBranch: default_branch, bytes: size * 1024 };
}

/** For a verb that fetches. */
export async function fetchableLayoutOf(call: Call): Promise<Layout> {
  const layout = await layoutOf(call);
  if (layout.bytes > maxCloneBytes) throw cloneTooLarge();
  return layout;
}

export function baseTipIn(tips: Tips, { base }: Layout): string {
  const tip = tips.get(base);
  if (tip) return tip;
  throw new FleetlogError("BASE_BRANCH_MISSING", `the base branch ${base} does not exist`);
}

export function isProtected(branch: string, { base, defaultBranch }: Layout): boolean {
  return isAlwaysProtected(branch) || sameName(branch, base) || sameName(branch, defaultBranch);
}

export function assertMayChange(branch: string, layout: Layout, target = layout.base): void {
  if (isProtected(branch, layout)) throw protectedBranch(branch);
  if (target === branch) {
    throw new FleetlogError("TARGET_IS_BRANCH", `${branch} cannot be proposed to itself`);
  }
  if (target !== layout.base) {
    throw new FleetlogError("TARGET_NOT_BASE", `changes go to ${layout.base}, not to ${target}`);
  }
}

export function diverged(branch: string): FleetlogError {
  const message = `${branch} has moved since it was read; read it again and redo the change on top`;
  return new FleetlogError("BRANCH_DIVERGED", message);
}

export function notOurs(branch: string, why: string): FleetlogError {
  return new FleetlogError("BRANCH_NOT_OURS", `${branch} is not ours to delete: ${why}`);
}

/** Nothing but a closed proposal of ours may have held the tip, so that no work goes with it. */
export function assertSpent(
  branch: string,
  tip: string,
  { proposals, complete }: { proposals: SeenProposal[]; complete: boolean },
): void {
  const carriers = proposals.filter(({ revision }) => revision === tip);
  if (carriers.length === 0) {
    throw new FleetlogError("NOT_SPENT", `no closed pull request carried ${branch} at ${tip}`);
  }
  const foreign = proposals.find(({ own }) => !own);
  if (foreign) throw notOurs(branch, `#${foreign.number} is somebody else's`);
  if (!complete) throw notOurs(branch, "it has too many pull requests to check");
}
