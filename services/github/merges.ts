import { inputPolled, mergeId, webhookDelivered } from "../../schemas/github.ts";
import { type Appender, Reactor } from "../../streams/index.ts";
import { managedInputOf } from "../runtime/github-inputs.ts";
import type { Runtime } from "../runtime/service.ts";
import { effectFailureOf, type Vcs } from "../runtime/vcs.ts";
import { appendInput } from "./inputs.ts";

/** Neither a webhook nor a list says which files a merge touched, so this asks. */
export function mergeReactor({ log, config }: Runtime, vcs: Vcs, appender: Appender) {
  return new Reactor<{ repository: string; number: number }>(log, {
    name: "merges",
    stream: "GITHUB",
    filter: "github.*.*.pull_request",
    types: [webhookDelivered, inputPolled],
    internal: true,
    // About a day.
    maxAttempts: 300,
    plan(event) {
      const input = managedInputOf(event, config.vcs.FLEETLOG_REPOSITORIES);
      if (input?.kind !== "proposal" || input.proposal.state !== "merged") return [];
      const { repository, number } = input;
      const key = mergeId(repository, number);
      return [{ key, target: key, input: { repository, number } }];
    },
    async ensure({ key: id, input }, signal, _attempt, origin) {
      const [view, { files, complete }] = await Promise.all([
        vcs("proposal-view", input, { origin, signal }),
        vcs("proposal-files", input, { origin, signal }),
      ]).catch((error) => Promise.reject(effectFailureOf(error)));
      const { own: _own, ...proposal } = view.proposal;
      if (proposal.state !== "merged") throw new Error("GitHub does not show the merge yet");
      const merge = { id, ...input, proposal, merged_by: view.closed_by, files, complete };
      await appendInput(appender, { kind: "merge", ...merge });
      return { files: files.length };
    },
  });
}
