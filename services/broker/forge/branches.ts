import { FleetlogError } from "../../../schemas/errors.ts";
import { branchPrefix } from "../../../schemas/repositories.ts";
import type { Handlers } from "./call.ts";
import { pageSize } from "./client.ts";
import { listProposals } from "./proposals.ts";
import {
  assertMayChange,
  assertSpent,
  baseTipIn,
  fetchableLayoutOf,
  isProtected,
  layoutOf,
  notOurs,
} from "./rules.ts";

export const branchVerbs: Handlers<"branch-view" | "branch-delete" | "clone"> = {
  async "branch-view"(call, request) {
    const layout = await layoutOf(call);
    const { branch = layout.base } = request;
    const tips = await call.withCopy(layout.url, (copy) => copy.tips(layout.base, branch));
    return {
      revision: tips.get(branch) ?? null,
      protected: isProtected(branch, layout),
      base: layout.base,
      base_revision: baseTipIn(tips, layout),
    };
  },

  async clone(call, request) {
    const layout = await fetchableLayoutOf(call);
    const { base } = layout;
    const { branch = base } = request;
    return call.withCopy(layout.url, async (copy) => {
      const tips = await copy.fetchBranches();
      const base_revision = baseTipIn(tips, layout);
      const refs = [...new Set([base, branch])].filter((name) => tips.has(name));
      const command = [
        "bundle",
        "create",
        "--quiet",
        "-",
        ...refs.map((name) => `refs/heads/${name}`),
      ];
      const bundle = (await copy.git.bytes(command)).toString("base64");
      return { bundle, base, base_revision, revision: tips.get(branch) ?? null };
    });
  },

  async "branch-delete"(call, { branch, revision }) {
    if (!branch.startsWith(branchPrefix)) throw notOurs(branch, `it is not under ${branchPrefix}`);
    const layout = await layoutOf(call);
    assertMayChange(branch, layout);
    const history = await listProposals(call, { state: "all", branch }, pageSize);
    const open = history.proposals.find(({ state }) => state === "open");
    if (open) throw new FleetlogError("OPEN_PROPOSAL", `#${open.number} is open from ${branch}`);
    const [onto] = (await listProposals(call, { state: "open", base: branch }, 1)).proposals;
    if (onto) throw notOurs(branch, `#${onto.number} is open onto it`);
    const outcome = await call.withCopy(layout.url, async (copy) => {
      const tip = (await copy.tips(branch)).get(branch);
      if (tip !== revision) return tip ? "moved" : "absent";
      assertSpent(branch, tip, history);
      return copy.push(copy.git, branch, tip);
    });
    if (outcome === "absent") return { deleted: false };
    if (outcome === "moved") {
      throw new FleetlogError("BRANCH_MOVED", `${branch} is no longer at ${revision}`);
    }
    if (outcome !== "done") {
      throw new FleetlogError("DELETE_REFUSED", `GitHub keeps ${branch}: ${outcome.refused}`);
    }
    await call.changed({ branch, revision });
    return { deleted: true };
  },
};
