import { hash } from "node:crypto";
import { posix } from "node:path";
import type { Identity } from "../../schemas/findings.ts";
import { branchPrefix } from "../../schemas/repositories.ts";

/** Raise it whenever the same problem would get another id. */
export const idScheme = 6;

const maxIdLength = 100;
const cutIdLength = 93;

export function digestOf(text: string, length: number): string {
  return hash("sha256", text).slice(0, length);
}

export function slugOf(text: string): string {
  return text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
}

function segmentsOf({ check, cluster, namespace = "", object }: Identity): string[] {
  return [check, cluster, namespace, object].map((text) => slugOf(text) || "_");
}

/** Takes from the longest segment but the check, and from the rightmost of equals. */
function shortened([check = "", ...rest]: string[], digested: string): string {
  const ends = rest.map((segment) => segment.length);
  let length = ends.reduce((sum, end) => sum + 1 + end, check.length);
  while (length > cutIdLength) {
    const from = Math.max(...ends);
    const longest = ends.lastIndexOf(from);
    const end = rest[longest]?.[from - 2] === "-" ? from - 2 : from - 1;
    ends[longest] = end;
    length -= from - end;
  }
  const kept = rest.map((segment, index) => segment.slice(0, ends[index]));
  return `${[check, ...kept].join(".")}-${digestOf(digested, 6)}`;
}

export function findingId(identity: Identity): string {
  const segments = segmentsOf(identity);
  const id = segments.join(".");
  return id.length > maxIdLength ? shortened(segments, id) : id;
}

/** Tells apart what an id does not, such as the objects `a.b` and `a-b`. */
export function exactKey({ check, cluster, namespace = "", object }: Identity): string {
  return `${check}\n${cluster}\n${namespace}\n${object}`;
}

/** For the second of two real objects whose names give one id. */
export function distinctId(identity: Identity): string {
  return shortened(segmentsOf(identity), exactKey(identity));
}

/** `prod` for `acme/us-east1/prod`, as events and the GitOps repository name it. */
export function bareCluster(name: string): string {
  const parts = name.split("/");
  return (parts.length === 3 && parts[2]) || name;
}

export function fixBranchPrefix(audit: string): string {
  return `${branchPrefix}fix-${audit}-`;
}

/** A finding has one path, so the set of paths that a group shares has just that one. */
export function fixBranch(audit: string, path: string): string {
  const slug = slugOf(slugOf(posix.parse(path).name).slice(0, 24));
  return `${fixBranchPrefix(audit)}${slug && `${slug}-`}${digestOf(path, 10)}`;
}
