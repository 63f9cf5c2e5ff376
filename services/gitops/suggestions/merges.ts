import { inputPolled, webhookDelivered } from "../../../schemas/github.ts";
import { branchPrefix } from "../../../schemas/repositories.ts";
import type { Merged } from "../../../schemas/suggestions.ts";
import type { ReactorKind } from "../../../streams/index.ts";
import { managedInputOf } from "../../runtime/github-inputs.ts";
import { gitopsActor, nameOf, patience, shard } from "../conventions.ts";
import type { Parts } from "./desk.ts";

/** Logs the merge of a suggestion that has a record, for whoever checks that it took effect. */
export function mergeReactor({
  vcs,
  suggestions,
  managed,
}: Parts): ReactorKind<Omit<Merged, "paths">> {
  return {
    ...patience,
    name: "merges",
    internal: true,
    stream: "GITHUB",
    types: [webhookDelivered, inputPolled],
    plan(event) {
      const input = managedInputOf(event, managed);
      if (!input || !("proposal" in input)) return [];
      const { state, branch, number, url, merge_revision: commit } = input.proposal;
      if (state !== "merged" || !branch.startsWith(branchPrefix)) return [];
      const key = nameOf(input);
      return [
        { key, target: key, input: { repository: input.repository, branch, number, url, commit } },
      ];
    },
    async ensure({ key, input }, signal, _attempt, origin) {
      if (!(await suggestions.read(shard))?.state.pulls.get(key)) return;
      const { repository, number } = input;
      const { files } = await vcs("proposal-files", { repository, number }, { origin, signal });
      const merged = { ...input, paths: files.map(({ path }) => path) };
      await suggestions.execute(shard, { merged }, { ...origin, actor: gitopsActor });
    },
  };
}
