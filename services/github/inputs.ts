import type { GithubInput } from "../../schemas/forge.ts";
import { inputPolled } from "../../schemas/github.ts";
import { type Appender, subjectOf } from "../../streams/index.ts";
import { digestOf } from "../runtime/github-objects.ts";
import { redactJson } from "../runtime/redaction.ts";

export const identity = "fleetlog:github";

/** A polled input goes on the subject where its webhook would. */
const events = {
  issue: "issues",
  proposal: "pull_request",
  merge: "merge",
  conversation: "issue_comment",
  inline: "pull_request_review_comment",
  review: "pull_request_review",
};

function actorOf(input: GithubInput): string {
  if (input.kind === "comment") return `github:${input.comment.author.login}`;
  return input.kind === "merge" && input.merged_by ? `github:${input.merged_by.login}` : "github";
}

export function appendInput(appender: Appender, input: GithubInput): Promise<unknown> {
  const event = events[input.kind === "comment" ? input.comment.kind : input.kind];
  return appender.append(subjectOf("GITHUB", ...input.repository.split("/"), event), {
    id: input.kind === "merge" ? input.id : `poll:${digestOf(input)}`,
    source: "github",
    actor: actorOf(input),
    type: inputPolled,
    data: redactJson(input),
  });
}
