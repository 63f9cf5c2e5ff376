import { realpath } from "node:fs/promises";
import { join, relative } from "node:path";
import stripJsonComments from "strip-json-comments";
import { z } from "zod";
import { messageOf } from "../../schemas/errors.ts";
import { type FixFile, FixPath, maxReportBytes } from "../../schemas/findings.ts";
import { readText } from "../../services/runtime/documents.ts";

export async function readFindings(file: string): Promise<unknown> {
  const text = await readText(file, maxReportBytes);
  try {
    return JSON.parse(stripJsonComments(text, { trailingCommas: true }));
  } catch (error) {
    throw new Error(`${file} is not JSON: ${messageOf(error)}`);
  }
}

/** What is wrong with the document is for the server to say, all at once. */
const Fixes = z
  .object({
    findings: z.array(
      z
        .object({ remediation: z.object({ kind: z.literal("manifest"), path: FixPath }) })
        .optional()
        .catch(undefined),
    ),
  })
  .catch({ findings: [] });

/** The files that the document's manifest fixes name. One that is missing is left out. */
export async function readFixes(document: unknown, workspace: string): Promise<FixFile[]> {
  const top = await realpath(workspace);
  const paths = Fixes.parse(document).findings.flatMap((one) => one?.remediation.path ?? []);
  const files: FixFile[] = [];
  for (const path of new Set(paths)) {
    const real = await realpath(join(top, path)).catch((error) =>
      ["ENOENT", "ENOTDIR"].includes(error.code) ? undefined : Promise.reject(error),
    );
    if (!real) continue;
    // Its content would be published in a pull request.
    if (!FixPath.safeParse(relative(top, real)).success)
      throw new Error(`${path} is a link that leaves the files of ${workspace}`);
    files.push({ path, content: await readText(real) });
  }
  return files;
}
