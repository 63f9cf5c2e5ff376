import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { FleetlogError } from "../../../schemas/errors.ts";
import { branchPrefix } from "../../../schemas/repositories.ts";
import { maxBundleBytes } from "../../../schemas/vcs.ts";
import type { Call, Handlers } from "./call.ts";
import type { Copy } from "./copy.ts";
import { editsOf, importScript } from "./edits.ts";
import { bundleTooLarge } from "./failures.ts";
import type { Git } from "./git.ts";
import { listProposals } from "./proposals.ts";
import { assertMayChange, baseTipIn, diverged, fetchableLayoutOf } from "./rules.ts";

export const publishVerbs: Handlers<"publish" | "commit"> = {
  async publish(call, request) {
    const { branch, base_revision, expected, advance } = request;
    if (Buffer.byteLength(request.bundle, "base64") > maxBundleBytes) throw bundleTooLarge();
    const layout = await fetchableLayoutOf(call);
    assertMayChange(branch, layout, request.target);
    if (request.cloned_from === branch) await assertMayExtend(call, branch, advance);
    return call.withCopy(layout.url, async (copy) => {
      const tips = await copy.fetchBranches();
      const tip = tips.get(branch);
      return copy.withDraft(async (draft) => {
        const bundle = await openBundle(draft, request.bundle);
        const { revision } = bundle;
        if (revision === tip) return { revision, changed: false };
        if (tip && !branch.startsWith(branchPrefix)) await assertMayExtend(call, branch, advance);
        if (expected !== undefined && expected !== (tip ?? null)) throw diverged(branch);
        await assertOnBase(draft, base_revision, baseTipIn(tips, layout), tip);
        const start = tip ?? base_revision;
        if (!((await bundle.unpack()) && (await draft.isAncestor(start, revision)))) {
          if (tip && expected === undefined) throw diverged(branch);
          throw new FleetlogError("NOT_FAST_FORWARD", `the bundle does not continue from ${start}`);
        }
        await forward(call, copy, draft, { branch, tip, revision });
        return { revision, changed: true };
      });
    });
  },

  async commit(call, { branch, message, files, base_revision, expected }) {
    const layout = await fetchableLayoutOf(call);
    const { base } = layout;
    assertMayChange(branch, layout);
    const self = await call.self();
    return call.withCopy(layout.url, async (copy) => {
      const tips = await copy.fetchBranches();
      const tip = tips.get(branch);
      const baseTip = baseTipIn(tips, layout);
      const parent = tip ?? base_revision ?? baseTip;
      if (!tip) await assertOnBase(copy.git, parent, baseTip);
      const edits = editsOf(await copy.git.files(parent), files);
      if (edits.length === 0) return { revision: tip ?? null, changed: false, base };
      if (tip && !branch.startsWith(branchPrefix)) await assertMayExtend(call, branch, true);
      if (expected !== undefined && expected !== (tip ?? null)) throw diverged(branch);
      return copy.withDraft(async (draft) => {
        const input = importScript(parent, edits, message, self);
        const revision = await draft.text(["fast-import", "--quiet"], { input });
        await forward(call, copy, draft, { branch, tip, revision });
        return { revision, changed: true, base };
      });
    });
  },
};

async function assertMayExtend(call: Call, branch: string, advance: boolean): Promise<void> {
  const open = advance ? await listProposals(call, { state: "open", branch }, 10) : undefined;
  if (open?.proposals.some(({ own }) => own)) return;
  const message = `${branch} exists; only an open pull request of ours is extended, with advance`;
  throw new FleetlogError("CLONED_BRANCH", message);
}

/** The base may have advanced since, but not have been rewritten. */
async function assertOnBase(git: Git, revision: string, baseTip: string, branchTip?: string) {
  if (await git.isAncestor(revision, baseTip)) return;
  if (branchTip && (await git.isAncestor(revision, branchTip))) return;
  const message = `${revision} is not in the base branch's history; start again from the base`;
  throw new FleetlogError("BASE_MOVED", message);
}

async function openBundle(draft: Git, base64: string) {
  const file = join(draft.folder, "incoming.bundle");
  await writeFile(file, base64, "base64");
  const { output, failure } = await draft.attempt(["bundle", "list-heads", file]);
  const [, revision] = /^([0-9a-f]{40}) \S+\n$/.exec(output.toString()) ?? [];
  if (failure || !revision) {
    throw new FleetlogError(
      "INVALID_REQUEST",
      "bundle: expected a git bundle of one ref, in base64",
    );
  }
  /** False if it builds on commits that GitHub does not have. */
  const unpack = async () => {
    const { failure } = await draft.attempt(["bundle", "unbundle", file]);
    if (failure?.message.includes("prerequisite")) return false;
    if (!failure && (await draft.text(["cat-file", "-t", revision]).catch(() => "")) === "commit")
      return true;
    throw new FleetlogError(
      "INVALID_REQUEST",
      `bundle: ${failure?.message ?? "expected a commit"}`,
    );
  };
  return { revision, unpack };
}

async function forward(
  call: Call,
  copy: Copy,
  draft: Git,
  { branch, tip, revision }: { branch: string; tip?: string; revision: string },
): Promise<void> {
  const outcome = await copy.push(draft, branch, tip, revision);
  if (outcome === "moved") throw diverged(branch);
  if (outcome !== "done") {
    throw new FleetlogError("FORGE_REJECTED", `GitHub refused ${branch}: ${outcome.refused}`);
  }
  await call.changed({ branch, revision });
}
