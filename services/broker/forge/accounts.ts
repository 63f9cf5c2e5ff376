import { z } from "zod";
import { hasCode } from "../../../schemas/errors.ts";
import type { Handlers } from "./call.ts";

/** Maintainers are reported as `write`, and triagers as `read`. */
const Permission = z.object({ permission: z.string() });

export const accountVerbs: Handlers<"identity" | "permission"> = {
  async identity(call) {
    const { login } = await call.self();
    return { login, bot: login.endsWith("[bot]") };
  },

  async permission(call, { login }) {
    try {
      const path = `/collaborators/${encodeURIComponent(login)}/permission`;
      const { permission } = await call.api.get(path, Permission);
      return { write: ["admin", "write"].includes(permission) ? "yes" : "no" };
    } catch (error) {
      if (!hasCode(error, "FORGE_NOT_FOUND")) return { write: "unknown" };
      // GitHub says the same when it is we who cannot see the repository.
      return call.api.get("", z.unknown()).then(
        () => ({ write: "no" }),
        () => ({ write: "unknown" }),
      );
    }
  },
};
