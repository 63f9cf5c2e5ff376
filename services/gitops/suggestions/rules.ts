import { FleetlogError } from "../../../schemas/errors.ts";
import type { TaskScope } from "../../../schemas/keys.ts";
import {
  branchPrefix,
  isAlwaysProtected,
  protectedBranch,
  sameName,
} from "../../../schemas/repositories.ts";
import type { Topic } from "../../../schemas/suggestions.ts";
import type { SeenProposal } from "../../../schemas/vcs.ts";

/** A branch as GitHub has it now. */
export interface Standing {
  tip: string | null;
  open?: SeenProposal;
  closed: SeenProposal[];
  /** The closed pull request that left the branch behind, exactly as it is. */
  spent?: SeenProposal;
}

export function standingOf(tip: string | null, proposals: readonly SeenProposal[]): Standing {
  const here = proposals.filter(({ fork }) => !fork);
  const open = here.find(({ state }) => state === "open");
  const closed = here.filter(({ state }) => state !== "open");
  const spent = open ? undefined : closed.find(({ revision }) => revision === tip);
  return { tip, open, closed, spent };
}

export function assertMayRead(task: TaskScope | undefined, repository: string): void {
  const confined = task?.pullRequest;
  if (!confined || sameName(confined.repository, repository)) return;
  throw new FleetlogError("FORBIDDEN", `this task is confined to ${confined.repository}`);
}

/** Who may change which branch, before anything is asked of GitHub. */
export function assertMayChange(
  task: TaskScope | undefined,
  { repository, branch }: Topic,
  audits: readonly string[],
): void {
  assertMayRead(task, repository);
  if (isAlwaysProtected(branch)) throw protectedBranch(branch);
  if (task?.pullRequest) {
    if (task.pullRequest.branch === branch) return;
    const message = `this task may change only the branch ${task.pullRequest.branch}`;
    throw new FleetlogError("FORBIDDEN", message);
  }
  if (task && !task.asker) {
    const message = "nobody asked for this task, so it may open no pull request; report the change";
    throw new FleetlogError("FORBIDDEN", message);
  }
  if (!branch.startsWith(branchPrefix)) {
    const message = `name the branch ${branchPrefix}<change_type>-<target_id>, not ${branch}`;
    throw new FleetlogError("BRANCH_NOT_OURS", message);
  }
  const audit = audits.find((id) => branch.toLowerCase().startsWith(`${branchPrefix}fix-${id}-`));
  if (!audit) return;
  const message = `${branch} belongs to ${audit}; comment on its pull request, or use another name`;
  throw new FleetlogError("BRANCH_NOT_OURS", message);
}

export function assertMayExtend(task: TaskScope | undefined, { open }: Standing): void {
  const confined = task?.pullRequest;
  if (confined && open?.number !== confined.number) {
    const message = `#${confined.number} is no longer open, and this task may open no other`;
    throw new FleetlogError("PULL_REQUEST_CLOSED", message);
  }
  if (open && !open.own) {
    const message = `${open.author.login} opened #${open.number} from this branch; use another name`;
    throw new FleetlogError("PROPOSAL_NOT_OURS", message);
  }
}

export function closedMeanwhile({ number, state, url }: SeenProposal): FleetlogError {
  const message = `this work was for #${number} (${url}), which is ${state}; start again from the base`;
  return new FleetlogError("PULL_REQUEST_CLOSED", message);
}
