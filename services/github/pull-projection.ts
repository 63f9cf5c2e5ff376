import type { Envelope } from "../../schemas/envelope.ts";
import type { Proposal } from "../../schemas/forge.ts";
import { pullRows } from "../../schemas/tables/pulls.ts";
import { type ProposalOpenedFact, proposalOpened } from "../../schemas/vcs.ts";
import { insert, type Place, type Projector } from "../../streams/index.ts";
import { githubInputOf } from "../runtime/github-inputs.ts";

const stages = ["open", "closed", "merged"];

function shownIn(event: Envelope, { stream }: Place) {
  if (stream === "AUDIT" && event.type === proposalOpened) {
    return event.data as ProposalOpenedFact["data"];
  }
  const input = stream === "GITHUB" ? githubInputOf(event) : undefined;
  return input && "proposal" in input ? input : undefined;
}

/**
 * Sorts a pull request's versions, whenever each arrived. A merge is final. GitHub's times are whole
 * seconds, within which a close is taken to follow an opening.
 */
function rankOf({ state, updated_at }: Proposal, { stream, sequence, index }: Place): string {
  const numbers = [Date.parse(updated_at), stages.indexOf(state), sequence, index];
  const [time, stage, ...position] = numbers.map((number) => `${number}`.padStart(15, "0"));
  return [Number(state === "merged"), time, stage, stream, ...position].join(" ");
}

export const projectPullRequests: Projector = (event, place) => {
  const shown = shownIn(event, place);
  if (!shown) return [];
  const { repository, proposal } = shown;
  const { number, state, url, branch, base, revision, merge_revision } = proposal;
  const { created_at, updated_at, closed_at, merged_at } = proposal;
  return [
    insert(pullRows, {
      pull: `${repository.toLowerCase()}#${number}`,
      rank: rankOf(proposal, place),
      stream: place.stream,
      event_id: event.id,
      author: proposal.author.login,
      ...{ repository, number, state, url, branch, base, revision, merge_revision },
      ...{ created_at, updated_at, closed_at, merged_at },
    }),
  ];
};
