import type { ReadRequest } from "../../../schemas/suggestions.ts";
import { snapshotPages } from "../../runtime/vcs.ts";
import { type Call, inspect, onBehalf, type Parts, repositoryOf } from "./desk.ts";
import { assertMayRead } from "./rules.ts";

// A model's context is small.
const maxPathsShown = 500;
const maxCharactersShown = 200_000;

/** Lists or reads the files that a suggestion on this branch would start from. */
export async function read(parts: Parts, request: ReadRequest, call: Call) {
  const { task } = call.caller;
  const repository = repositoryOf(parts, request.repository, call);
  assertMayRead(task, repository);
  const { paths, folder: prefix, after, branch = task?.pullRequest?.branch } = request;
  const { vcs } = parts;
  const ours = branch
    ? (await inspect(vcs, { repository, branch }, onBehalf(call))).standing
    : null;
  const ref = ours?.tip && !ours.spent ? branch : undefined;
  if (!paths) {
    const tree = await vcs("tree", { repository, ref, prefix }, onBehalf(call));
    const rest = tree.paths.filter((path) => after === undefined || path > after).sort();
    const shown = rest.slice(0, maxPathsShown);
    const next = rest.length > shown.length ? shown.at(-1) : null;
    return { repository, revision: tree.revision, paths: shown, next };
  }
  const reasons = new Map(paths.map((path) => [path, "missing"]));
  const files = [];
  let revision = "";
  let room = maxCharactersShown;
  for await (const page of snapshotPages(vcs, { repository, ref, paths }, onBehalf(call))) {
    revision = page.revision;
    for (const { path, reason } of page.skipped) reasons.set(path, reason);
    for (const file of page.files) {
      const { path, content } = file;
      if (content.length > room) {
        reasons.set(path, content.length > maxCharactersShown ? "too-large" : "ask-again");
        continue;
      }
      room -= content.length;
      reasons.delete(path);
      files.push(file);
    }
  }
  const skipped = Array.from(reasons, ([path, reason]) => ({ path, reason }));
  return { repository, revision, files, skipped };
}
