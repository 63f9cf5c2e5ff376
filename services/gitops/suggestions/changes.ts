import { FleetlogError } from "../../../schemas/errors.ts";
import type { CommitsSuggestion, FilesSuggestion, Topic } from "../../../schemas/suggestions.ts";
import { inert } from "../../runtime/markdown.ts";
import { redactText } from "../../runtime/redaction.ts";
import { snapshotPages, type Vcs, type VcsCall } from "../../runtime/vcs.ts";
import { hasEdits, withEdits } from "./edits.ts";
import type { Standing } from "./rules.ts";

/** What a suggestion does to its branch, whether it came as commits or as files. */
export interface Change {
  /** The same when it is submitted again. */
  identity: unknown;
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
  return {
    identity: [revision, files],
    builtOn: revision ?? null,
    async send(vcs, topic, { tip }, call) {
      const edited = await editedFiles(vcs, topic, files, { revision, tip }, call);
      // Edits overwrite nobody's work, so they may go on top of a tip that their author never read.
      const read =
        revision ?? (!tip || files.every(({ edits }) => edits) ? edited.revision : undefined);
      const commit = {
        files: files.map(({ path, content = null }) => ({
          path,
          content: edited.contents.get(path) ?? content,
        })),
        message: inert(redactText(message), "plain"),
        ...(tip ? { expected: read ?? null } : { expected: null, base_revision: read }),
      };
      return vcs("commit", { ...topic, ...commit }, call);
    },
  };
}

async function editedFiles(
  vcs: Vcs,
  { repository }: Topic,
  files: FilesSuggestion["files"],
  at: { revision?: string; tip: string | null },
  call: VcsCall,
) {
  const wanted = new Map(
    files.flatMap(({ path, edits }) => (edits ? [[path, edits] as const] : [])),
  );
  const contents = new Map<string, string>();
  let revision = at.revision ?? at.tip ?? undefined;
  if (wanted.size === 0) return { contents, revision };
  const mayBeRepeat = !at.revision && at.tip !== null;
  const request = { repository, ref: revision, paths: [...wanted.keys()] };
  for await (const page of snapshotPages(vcs, request, call)) {
    revision = page.revision;
    for (const { path, content } of page.files) {
      const edits = wanted.get(path) ?? [];
      const isDone = mayBeRepeat && hasEdits(content, edits);
      contents.set(path, isDone ? content : withEdits(path, content, edits));
    }
  }
  const missing = request.paths.find((path) => !contents.has(path));
  if (!missing) return { contents, revision };
  throw new FleetlogError("EDIT_MISMATCH", `there is no text file ${missing} to edit`);
}

function ofCommits({ commits, expected }: CommitsSuggestion): Change {
  return {
    identity: commits?.revisions[0] ?? expected,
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
