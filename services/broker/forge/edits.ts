import { createHash } from "node:crypto";
import { FleetlogError } from "../../../schemas/errors.ts";
import { maxFileBytes } from "../../../schemas/vcs.ts";
import type { Viewer } from "./api.ts";
import { isRegular, type TreeEntry } from "./git.ts";

interface Wanted {
  path: string;
  content: string | null;
}

export interface Edit extends Wanted {
  mode: string;
}

function blobId(content: string): string {
  const header = `blob ${Buffer.byteLength(content)}\0`;
  return createHash("sha1").update(header).update(content).digest("hex");
}

function foldersOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** The files that differ from the tree. Git would let a file replace a whole folder; we do not. */
export function editsOf(tree: readonly TreeEntry[], files: readonly Wanted[]): Edit[] {
  const entries = new Map(tree.map((entry) => [entry.path, entry]));
  const paths = new Set([...entries.keys(), ...files.map(({ path }) => path)]);
  const folders = new Set([...paths].flatMap(foldersOf));
  const named = new Set<string>();
  return files.flatMap(({ path, content }) => {
    const refuse = (why: string) => new FleetlogError("INVALID_REQUEST", `${path} ${why}`);
    const entry = entries.get(path);
    if (named.has(path)) throw refuse("is given twice");
    named.add(path);
    if (folders.has(path)) throw refuse("is a folder");
    if (foldersOf(path).some((folder) => paths.has(folder))) throw refuse("lies under a file");
    if (entry && !isRegular(entry)) throw refuse("is a link or a submodule");
    if (Buffer.byteLength(content ?? "") > maxFileBytes) {
      throw new FleetlogError("TOO_LARGE", `${path} is over ${maxFileBytes / 2 ** 20} MiB`);
    }
    const same = entry?.id === (content === null ? undefined : blobId(content));
    return same ? [] : [{ path, content, mode: entry?.mode ?? "100644" }];
  });
}

/** What makes `git fast-import` write the commit and print its id. */
export function importScript(parent: string, edits: Edit[], message: string, by: Viewer): string {
  const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}`;
  const address = `${by.databaseId}+${by.login}@users.noreply.github.com`;
  return [
    "commit refs/heads/draft",
    "mark :1",
    `committer ${by.login} <${address}> ${Math.floor(Date.now() / 1000)} +0000`,
    data(`${message.replaceAll("\0", "")}\n`),
    `from ${parent}`,
    ...edits.map(({ path, content, mode }) => {
      const quoted = JSON.stringify(path);
      return content === null ? `D ${quoted}` : `M ${mode} inline ${quoted}\n${data(content)}`;
    }),
    "\nget-mark :1\n",
  ].join("\n");
}
