import { z } from "zod";
import { FleetlogError } from "../../../schemas/errors.ts";
import type { ChangedFile, Commit, Proposal } from "../../../schemas/forge.ts";
import { hasLabel } from "../../../schemas/repositories.ts";
import type { SeenProposal } from "../../../schemas/vcs.ts";
import { GithubAccount, GithubProposal, Time } from "../../runtime/github-objects.ts";
import { findOrMake, parsed } from "./api.ts";
import type { Call, Handlers } from "./call.ts";
import { assertMayChange, layoutOf } from "./rules.ts";
import {
  Closing,
  closeThread,
  marked,
  maxSearched,
  ownership,
  updateThread,
  withMarker,
} from "./threads.ts";

/** GitHub lists no more than these, and does not say when it has stopped short. */
const maxCommits = 250;
const maxFiles = 3000;

/** Null or empty when the address is nobody's. */
const Someone = z.null().or(GithubAccount).catch(null);

const Merging = z.object({ merged_by: Someone });

const GithubCommit = z
  .object({
    sha: z.string(),
    author: Someone,
    commit: z.object({ message: z.string(), committer: z.object({ date: Time }) }),
  })
  .transform(
    ({ sha, author, commit }): Commit => ({
      revision: sha,
      message: commit.message,
      author,
      committed_at: commit.committer.date,
    }),
  );

const GithubFile = z
  .object({ filename: z.string(), status: z.string(), previous_filename: z.string().optional() })
  .transform(
    ({ filename, status, previous_filename }): ChangedFile => ({
      path: filename,
      status,
      previous_path: previous_filename,
    }),
  );

async function seeing(call: Call): Promise<(proposal: Proposal) => SeenProposal> {
  const withOwn = await ownership(call);
  return (proposal) => {
    const seen = withOwn(proposal);
    if (seen.own && seen.state === "merged") call.sawMerged(proposal);
    return seen;
  };
}

export async function listProposals(
  call: Call,
  { state, branch, base }: { state: string; branch?: string; base?: string },
  limit: number,
) {
  const head = branch && `${call.repository.split("/")[0]}:${branch}`;
  const schema = GithubProposal.transform(await seeing(call));
  const { items, complete } = await call.api.list("/pulls", { state, head, base }, schema, limit);
  return { proposals: items, complete };
}

export async function getProposal(call: Call, number: number): Promise<SeenProposal> {
  return call.api.get(`/pulls/${number}`, GithubProposal.transform(await seeing(call)));
}

function ours(proposal: SeenProposal): SeenProposal {
  if (proposal.own) return proposal;
  const { number, author } = proposal;
  throw new FleetlogError("PROPOSAL_NOT_OURS", `#${number} was opened by ${author.login}`);
}

async function changeProposal(
  call: Call,
  before: SeenProposal,
  change: (proposal: Proposal) => Promise<boolean>,
) {
  const changed = await change(ours(before));
  return { proposal: changed ? await getProposal(call, before.number) : before, changed };
}

export const proposalVerbs: Handlers<`proposal-${"create" | "list" | "view" | "update" | "close" | "commits" | "files"}`> =
  {
    async "proposal-create"(call, { branch, target, title, body, labels, draft, marker, record }) {
      const layout = await layoutOf(call);
      assertMayChange(branch, layout, target);
      const find = async () => {
        const state = marker ? "all" : "open";
        const { proposals, complete } = await listProposals(call, { state, branch }, maxSearched);
        const open = proposals.find((proposal) => proposal.state === "open" && !proposal.fork);
        return open ?? (marker ? marked({ items: proposals, complete }, [marker]) : undefined);
      };
      const pull = {
        head: branch,
        base: layout.base,
        title,
        body: withMarker(body, marker),
        draft,
      };
      const { value, created } = await findOrMake(find, async () => {
        const schema = GithubProposal.transform(await seeing(call));
        return parsed(schema, await call.api.write("POST", "/pulls", pull));
      });
      // Also when it is adopted: whoever made it may not have lived to log it.
      await call.proposed(ours(value), record);
      const label = (made: Proposal) => updateThread(call, made, { add_labels: labels });
      return { proposal: (await changeProposal(call, value, label)).proposal, created };
    },

    async "proposal-list"(call, { state, branch, branch_prefix = "", labels, limit }) {
      const { proposals, complete } = await listProposals(call, { state, branch }, limit);
      const chosen = proposals
        .filter((proposal) => proposal.branch.startsWith(branch_prefix))
        .filter((proposal) => labels.every((name) => hasLabel(proposal, name)));
      return { proposals: chosen, complete };
    },

    async "proposal-view"(call, { number }) {
      const answer = { data: await call.api.get(`/pulls/${number}`, z.unknown()) };
      const proposal = (await seeing(call))(parsed(GithubProposal, answer));
      if (proposal.state !== "closed")
        return { proposal, closed_by: parsed(Merging, answer).merged_by };
      return { proposal, ...(await call.api.get(`/issues/${number}`, Closing)) };
    },

    "proposal-update": async (call, request) =>
      changeProposal(call, await getProposal(call, request.number), (proposal) =>
        updateThread(call, proposal, request),
      ),

    "proposal-close": async (call, { number }) =>
      changeProposal(call, await getProposal(call, number), (proposal) =>
        closeThread(call, proposal),
      ),

    async "proposal-commits"(call, { number }) {
      const { items } = await call.api.list(
        `/pulls/${number}/commits`,
        {},
        GithubCommit,
        maxCommits,
      );
      return { commits: items, complete: items.length < maxCommits };
    },

    async "proposal-files"(call, { number }) {
      const { items } = await call.api.list(`/pulls/${number}/files`, {}, GithubFile, maxFiles);
      return { files: items, complete: items.length < maxFiles };
    },
  };
