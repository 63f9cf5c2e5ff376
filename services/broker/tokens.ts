import { FleetlogError } from "../../schemas/errors.ts";
import type { Runtime } from "../runtime/service.ts";

/** Where the broker's GitHub credentials come from. */
export interface Tokens {
  /** Asked before every call to GitHub. It is good for some minutes more. */
  get(repository: string, signal: AbortSignal): Promise<string>;
  /** GitHub refused the token that `get` gave. */
  forget(repository: string): void;
}

export function tokensOf({ config }: Runtime): Tokens {
  return {
    async get() {
      const token = config.vcs.FLEETLOG_GITHUB_TOKEN?.trim();
      if (token) return token;
      throw new FleetlogError("NOT_CONFIGURED", "set FLEETLOG_GITHUB_TOKEN to reach GitHub");
    },
    forget() {},
  };
}
