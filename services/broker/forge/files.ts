import { isUtf8 } from "node:buffer";
import { FleetlogError } from "../../../schemas/errors.ts";
import { Revision } from "../../../schemas/repositories.ts";
import { maxFileBytes, type VerbResult } from "../../../schemas/vcs.ts";
import type { Call, Handlers } from "./call.ts";
import type { Copy } from "./copy.ts";
import { type Git, isRegular, type TreeEntry } from "./git.ts";
import { baseTipIn, fetchableLayoutOf, type Layout } from "./rules.ts";

const pageBytes = 8 * 1024 * 1024;
const pageFiles = 20_000;

export const fileVerbs: Handlers<"tree" | "snapshot"> = {
  tree: (call, request) =>
    withFiles(call, request, async (_git, revision, entries) => ({
      revision,
      paths: entries.map(({ path }) => path),
    })),

  snapshot: (call, { paths, suffixes, after, ...request }) =>
    withFiles(call, request, async (git, revision, entries) => {
      const named = paths && new Set(paths);
      const chosen = entries
        .filter(({ path }) => named?.has(path) ?? true)
        .filter(({ path }) => suffixes?.some((suffix) => path.endsWith(suffix)) ?? true)
        .filter(({ path }) => after === undefined || path > after)
        .sort((one, other) => (one.path < other.path ? -1 : 1));
      const page = firstPage(chosen);
      const next = page.length < chosen.length ? (page.at(-1)?.path ?? null) : null;
      return { revision, ...(await contentsOf(git, page)), next };
    }),
};

async function withFiles<T>(
  call: Call,
  { ref, prefix = "" }: { ref?: string; prefix?: string },
  work: (git: Git, revision: string, entries: TreeEntry[]) => Promise<T>,
): Promise<T> {
  const layout = await fetchableLayoutOf(call);
  const folder = prefix === "" || prefix.endsWith("/") ? prefix : `${prefix}/`;
  return call.withCopy(layout.url, async (copy) => {
    const revision = await resolve(copy, layout, ref);
    if (!revision) throw new FleetlogError("FORGE_NOT_FOUND", `${call.repository} has no ${ref}`);
    const entries = await copy.git.files(revision);
    return work(
      copy.git,
      revision,
      entries.filter(({ path }) => path.startsWith(folder)),
    );
  });
}

async function resolve(copy: Copy, layout: Layout, ref?: string): Promise<string | undefined> {
  if (!ref) return baseTipIn(await copy.fetchBranches(), layout);
  if (!Revision.safeParse(ref).success) return (await copy.fetchBranches()).get(ref);
  return (await copy.fetchCommit(ref)) ? ref : undefined;
}

function isReadable(entry: TreeEntry): boolean {
  return isRegular(entry) && entry.bytes <= maxFileBytes;
}

function firstPage(entries: TreeEntry[]): TreeEntry[] {
  let bytes = 0;
  const end = entries.findIndex((entry, index) => {
    if (isReadable(entry)) bytes += entry.bytes;
    return bytes > pageBytes || index === pageFiles;
  });
  return end < 0 ? entries : entries.slice(0, end);
}

async function contentsOf(git: Git, entries: TreeEntry[]) {
  const input = entries
    .filter(isReadable)
    .map(({ id }) => `${id}\n`)
    .join("");
  const output = await git.bytes(["cat-file", "--batch", "--buffer"], { input });
  const page: Pick<VerbResult<"snapshot">, "files" | "skipped"> = { files: [], skipped: [] };
  let offset = 0;
  for (const entry of entries) {
    const { path } = entry;
    if (!isReadable(entry)) {
      page.skipped.push({ path, reason: isRegular(entry) ? "too-large" : "link" });
      continue;
    }
    const start = output.indexOf("\n", offset) + 1;
    const content = output.subarray(start, start + entry.bytes);
    offset = start + entry.bytes + 1;
    if (isUtf8(content) && !content.includes(0))
      page.files.push({ path, content: content.toString() });
    else page.skipped.push({ path, reason: "binary" });
  }
  return page;
}
