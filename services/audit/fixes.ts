import { posix } from "node:path";
import type { Tracked } from "../../schemas/audits.ts";
import type { Finding } from "../../schemas/findings.ts";
import { redactEvidence } from "./redact.ts";
import { clipLines } from "./text.ts";

/** As JSON. A file is one event, and must fit in a commit. */
const maxFixBytes = 512 * 1024;
export const kustomizationNames = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** The repository at the audited commit, or why the broker would not show it. */
export type Tree =
  { paths: ReadonlySet<string>; kustomizations: ReadonlyMap<string, string> } | { refused: string };

/** The one that decides whether a new file is rendered. Undefined for a file that is there. */
export function nearestKustomization(path: string, paths: ReadonlySet<string>): string | undefined {
  if (paths.has(path)) return undefined;
  for (let folder = posix.dirname(path); ; folder = posix.dirname(folder)) {
    const candidates = kustomizationNames.map((name) => posix.join(folder, name));
    const found = candidates.find((candidate) => paths.has(candidate));
    if (found || folder === ".") return found;
  }
}

/** Why a manifest fix cannot be a pull request. */
export type Degraded = { note: string } & Pick<Tracked, "unlisted">;

function whyDegraded(path: string, content: string | undefined, tree?: Tree): Degraded | undefined {
  if (content === undefined) return { note: `The fix file ${path} was not handed in.` };
  if (Buffer.byteLength(JSON.stringify(content)) > maxFixBytes)
    return { note: `The fix file ${path} is over ${maxFixBytes / 1024} KiB.` };
  if (!tree) return undefined;
  const unlisted = () => clipLines(redactEvidence(content).trimEnd());
  const unchecked = (why: string) => ({
    note: `The audit could not check whether Kustomize would render ${path}: ${why}`,
    unlisted: unlisted(),
  });
  if ("refused" in tree) return unchecked(tree.refused);
  const kustomization = nearestKustomization(path, tree.paths);
  if (!kustomization) return undefined;
  const text = tree.kustomizations.get(kustomization);
  if (text === undefined) return unchecked(`${kustomization} cannot be read as text`);
  const relative = posix.relative(`/${posix.dirname(kustomization)}`, `/${path}`);
  if (text.includes(relative)) return undefined;
  return {
    note:
      `${kustomization} does not list ${path}, so Kustomize would not render it. ` +
      `Add the file, and the line "- ${relative}" under resources:, in one change.`,
    unlisted: unlisted(),
  };
}

/** Sorts the manifest fixes into those that a pull request can carry and those that none can. */
export function checkFixes(
  findings: readonly Finding[],
  files: ReadonlyMap<string, string>,
  tree?: Tree,
) {
  const sound = new Map<string, string>();
  const degraded = new Map<string, Degraded>();
  for (const path of new Set(findings.flatMap(({ remediation }) => remediation.path ?? []))) {
    const content = files.get(path);
    const why = whyDegraded(path, content, tree);
    if (why) degraded.set(path, why);
    else sound.set(path, content ?? "");
  }
  return { sound, degraded };
}
