import { FleetlogError } from "../../../schemas/errors.ts";
import type { CommitsSuggestion, FilesSuggestion, Topic } from "../../../schemas/suggestions.ts";
import { inert } from "../../runtime/markdown.ts";
import { redactText } from "../../runtime/redaction.ts";
import type { Vcs, VcsCall } from "../../runtime/vcs.ts";
import type { Standing } from "./rules.ts";

/** What a suggestion does to its branch, whether it came as commits or as files. */
export interface Change {
  /** The same when it is submitted again. */
  identity: string;
  /** The commit that its author read. */
  builtOn: string | null;
  send(
    vcs: Vcs,
    topic: Topic,
    standing: Standing,
    call: VcsCall,
  ): Promise<{ revision: string | null; changed: boolean }>;
}

export function changeOf(request: FilesSuggestion | CommitsSuggestion): Change {
  return "files" in request ? ofFiles(request) : ofCommits(request);
}

function ofFiles({ files, revision, title, message = title }: FilesSuggestion): Change {
  if (!message) throw new FleetlogError("INVALID_REQUEST", "give a title or a commit message");
  const commit = { files, message: inert(redactText(message), "plain") };
  return {
    identity: JSON.stringify([revision, files]),
    builtOn: revision ?? null,
    send(vcs, topic, { tip }, call) {
      const from = tip
        ? { expected: revision ?? null }
        : { expected: null, base_revision: revision };
      return vcs("commit", { ...topic, ...commit, ...from }, call);
    },
  };
}

function ofCommits({ commits, expected }: CommitsSuggestion): Change {
  return {
    identity: commits?.revisions[0] ?? expected ?? "",
    builtOn: expected,
    async send(vcs, topic, { tip, open }, call) {
      if (!commits) {
        if (tip === expected) return { revision: tip, changed: false };
        const message = `${topic.branch} has moved since you read it; prepare it again`;
        throw new FleetlogError("BRANCH_DIVERGED", message);
      }
      const { revisions, ...bundled } = commits;
      // An earlier submit, whose answer was lost, has sent some of them.
      const read = tip && revisions.includes(tip) ? tip : expected;
      return vcs("publish", { ...topic, ...bundled, advance: !!open, expected: read }, call);
    },
  };
}
