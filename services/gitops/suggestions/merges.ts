import { inputPolled } from "../../../schemas/github.ts";
import { branchPrefix } from "../../../schemas/repositories.ts";
import type { Merged } from "../../../schemas/suggestions.ts";
import type { ReactorKind } from "../../../streams/index.ts";
import { managedInputOf } from "../../runtime/github-inputs.ts";
import { gitopsActor, nameOf, patience, shard } from "../conventions.ts";
import type { Parts } from "./desk.ts";

/** Logs the merge of a suggestion that has a record, for whoever checks that it took effect. */
export function mergedFixReactor({ suggestions, managed }: Parts): ReactorKind<Merged> {
  return {
    ...patience,
    name: "merged-fixes",
    internal: true,
    stream: "GITHUB",
    types: [inputPolled],
    plan(event) {
      const merge = managedInputOf(event, managed);
      if (merge?.kind !== "merge" || !merge.proposal.branch.startsWith(branchPrefix)) return [];
      const { branch, number, url, merge_revision: commit } = merge.proposal;
      const paths = merge.files.map(({ path }) => path);
      const input = { repository: merge.repository, branch, number, url, commit, paths };
      return [{ key: nameOf(merge), target: nameOf(merge), input }];
    },
    ensure: ({ input: merged }, _signal, _attempt, origin) =>
      suggestions.execute(shard, { merged }, { ...origin, actor: gitopsActor }),
  };
}
