import { z } from "zod";
import type { Envelope } from "../../schemas/envelope.ts";
import type { GithubInput } from "../../schemas/forge.ts";
import { type DeliveredFact, inputPolled, webhookDelivered } from "../../schemas/github.ts";
import { type ManagedRepository, sameName } from "../../schemas/repositories.ts";
import {
  commentInput,
  GithubComment,
  GithubIssue,
  GithubProposal,
  GithubReview,
  issueInput,
  proposalInput,
} from "./github-objects.ts";

const about = {
  action: z.string().refine((action) => !["deleted", "dismissed", "transferred"].includes(action)),
  repository: z.object({ full_name: z.string() }).transform(({ full_name }) => full_name),
};
const Numbered = z.object({ number: z.int32(), pull_request: z.unknown().optional() });

const deliveries = new Map<string, z.ZodType<GithubInput | undefined>>(
  Object.entries({
    issues: z
      .object({ ...about, issue: GithubIssue })
      .transform(({ repository, issue }) => issueInput(repository, issue)),
    pull_request: z
      .object({ ...about, pull_request: GithubProposal })
      .transform(({ repository, pull_request }) => proposalInput(repository, pull_request)),
    issue_comment: z
      .object({ ...about, issue: Numbered, comment: GithubComment })
      .transform(({ repository, issue, comment }) =>
        commentInput(repository, issue.pull_request ? "proposal" : "issue", issue.number, comment),
      ),
    pull_request_review_comment: z
      .object({ ...about, pull_request: Numbered, comment: GithubComment })
      .transform(({ repository, pull_request, comment }) =>
        commentInput(repository, "proposal", pull_request.number, comment),
      ),
    pull_request_review: z
      .object({ ...about, pull_request: Numbered, review: GithubReview })
      .transform(
        ({ repository, pull_request, review }) =>
          review && commentInput(repository, "proposal", pull_request.number, review),
      ),
  }),
);

type Event = Pick<Envelope, "type" | "data">;

/** What an event of the GITHUB stream says, whether a webhook or a poll brought it. */
export function githubInputOf({ type, data }: Event): GithubInput | undefined {
  if (type === inputPolled) return data as GithubInput;
  if (type !== webhookDelivered) return undefined;
  const { event, payload } = data as DeliveredFact["data"];
  return deliveries.get(event)?.safeParse(payload).data;
}

/** The same for managed repositories only, each spelled as it is configured. */
export function managedInputOf(
  event: Event,
  managed: readonly ManagedRepository[],
): GithubInput | undefined {
  const input = githubInputOf(event);
  const found = input && managed.find(({ repository }) => sameName(repository, input.repository));
  return found && { ...input, repository: found.repository };
}
