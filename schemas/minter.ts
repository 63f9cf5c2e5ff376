import { z } from "zod";

/** Minty's protocol. The answer is the bare token. */
export const mintPath = "/token";
export const callerHeader = "x-oidc-token";
/** Our addition to it: for how many seconds the token is good. */
export const lifeHeader = "fleetlog-expires-in";

export const brokerIdentity = "fleetlog:broker";

const Level = z.enum(["read", "write"]);

export const MintRequest = z.object({
  org_name: z.string().min(1).max(100),
  repositories: z.tuple([z.string().min(1).max(100)], "expected one repository, without its owner"),
  scope: z.string(),
  /** Without it, all three may be written. */
  permissions: z
    .partialRecord(z.enum(["contents", "pull_requests", "issues"]), Level)
    .default({ contents: "write", pull_requests: "write", issues: "write" }),
});
export type MintRequest = z.output<typeof MintRequest>;
