import type { Account, GithubInput, Issue } from "../../../schemas/forge.ts";
import { branchPrefix, hasLabel } from "../../../schemas/repositories.ts";
import type { PassReason } from "../../../schemas/reviews.ts";
import type { GitopsSettings } from "../../../schemas/variables/gitops.ts";
import type { SeenComment, SeenProposal } from "../../../schemas/vcs.ts";
import { markersIn } from "../../runtime/markdown.ts";
import { nameOf } from "../conventions.ts";
import type { Sign } from "./decide.ts";
import { triggerOf } from "./trigger.ts";

export const statusLabels = {
  working: "status:in-progress",
  escalated: "status:escalation-needed",
  resolved: "status:resolved",
};

const ignoreLabel = "agent:ignore";
const notForResolver = [
  ignoreLabel,
  "agent:audit",
  "agent:delivery-watch",
  statusLabels.escalated,
  statusLabels.resolved,
];

/** Answering a bot is a loop, so only those on the list are heard. */
export function isHeard({ login, bot }: Account, settings: GitopsSettings): boolean {
  const name = login.toLowerCase();
  const listed = (entry: string) => entry === name || `${entry}[bot]` === name;
  return !bot || settings.PR_AGENT_BOT_ALLOWLIST.some(listed);
}

/** Why the agent takes no requests on this pull request. */
export function deafnessOf(proposal: SeenProposal): PassReason | undefined {
  if (!proposal.own || !proposal.branch.startsWith(branchPrefix)) return "not-ours";
  if (proposal.state !== "open") return "closed";
  return hasLabel(proposal, ignoreLabel) ? "excluded" : undefined;
}

/** Why the resolver leaves this issue alone. It is `claimed` if the resolver has taken it. */
export function exclusionOf(issue: Issue, { claimed = false } = {}): PassReason | undefined {
  if (issue.state !== "open") return "closed";
  const taken = !claimed && hasLabel(issue, statusLabels.working);
  return taken || notForResolver.some((name) => hasLabel(issue, name)) ? "excluded" : undefined;
}

/** Anybody can paste a marker, so only those in our own comments count. */
export function ownMarkers(comments: readonly SeenComment[]): string[] {
  return comments.flatMap(({ own, body }) => (own ? markersIn(body) : []));
}

export const answeredMarker = (key: string) => `agent-answered:${key}`;
export const refusedMarker = (key: string) => `agent-refused:${key}`;

/** What an input means to the aggregate. `login` is the account that opens our pull requests. */
export function signOf(
  input: GithubInput,
  settings: GitopsSettings,
  login?: string,
): Sign | undefined {
  const thread = { repository: input.repository, number: input.number };
  if (!settings.GITHUB_WATCHER_SWEEPS.includes(input.kind === "issue" ? "issues" : "pr_comments"))
    return undefined;
  if (input.kind === "issue") {
    const { issue } = input;
    const text = issue.labels.toSorted().join(", ");
    const ask = { ...thread, key: nameOf(thread), login: issue.author.login, text };
    return exclusionOf(issue) ? undefined : { ask };
  }
  if (input.kind === "proposal") {
    const { proposal } = input;
    return deafnessOf({ ...proposal, own: true }) ? undefined : { listening: thread };
  }
  if (input.kind !== "comment" || input.on !== "proposal") return undefined;
  const { node_id: key, kind, id, author, body } = input.comment;
  const trigger = isHeard(author, settings) && triggerOf(body, login);
  if (!trigger) return undefined;
  const ask = { ...thread, key, comment: { kind, id }, login: author.login, text: trigger.request };
  return { ask, declined: trigger.declined };
}
