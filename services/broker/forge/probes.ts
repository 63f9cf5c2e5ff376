import { z } from "zod";
import { hasCode } from "../../../schemas/errors.ts";
import { branchPrefix } from "../../../schemas/repositories.ts";
import type { Call } from "./call.ts";
import { baseTipIn, fetchableLayoutOf, layoutOf } from "./rules.ts";

export async function tryReads(call: Call): Promise<string> {
  const layout = await fetchableLayoutOf(call);
  const [{ login }, tips] = await Promise.all([
    call.self(),
    call.withCopy(layout.url, (copy) => copy.tips(layout.base)),
    call.api.get("/issues?per_page=1", z.unknown()),
    call.api.get("/pulls?per_page=1", z.unknown()),
  ]);
  return `read as ${login}; ${layout.base} is at ${baseTipIn(tips, layout).slice(0, 7)}`;
}

/** GitHub does not say what a token may do, but checks that before it rejects an empty request. */
export async function tryWrites(call: Call): Promise<string> {
  const { url } = await layoutOf(call);
  await call.withCopy(url, (copy) => copy.tryPush(`${branchPrefix}doctor`));
  for (const path of ["/issues", "/pulls"]) {
    await call.api.write("POST", path, {}).catch((error) => {
      if (!hasCode(error, "FORGE_REJECTED")) throw error;
    });
  }
  return "may push, and open issues and pull requests";
}
