import { z } from "zod";
import { Admissions } from "../console.ts";
import { Duration, durationMs } from "../time.ts";

function isPrivateOrSecure(text: string): boolean {
  const { protocol, hostname } = new URL(text);
  return protocol === "https:" || ["localhost", "127.0.0.1", "[::1]"].includes(hostname);
}

export const ConsoleVariables = z.object({
  FLEETLOG_OIDC_ISSUER: z
    .url({ protocol: /^https?$/, abort: true })
    .refine(isPrivateOrSecure, "expected an https:// URL")
    .optional()
    .describe("The OpenID provider by which people sign in to the console."),
  FLEETLOG_OIDC_CLIENT_ID: z.string().optional().describe("The console's client id there."),
  FLEETLOG_OIDC_CLIENT_SECRET: z
    .string()
    .trim()
    .optional()
    .describe("Its secret, unless it is a public client.")
    .meta({ secret: true }),
  FLEETLOG_OIDC_SCOPES: z.string().default("openid email profile").describe("What to ask for."),
  FLEETLOG_OIDC_NAME_CLAIM: z
    .string()
    .default("email")
    .describe("The claim that is the NAME of user:NAME."),
  FLEETLOG_OIDC_GROUPS_CLAIM: z.string().default("groups").describe("The claim that lists groups."),
  FLEETLOG_OIDC_USERS: Admissions.optional().describe(
    "Who may sign in: NAME, *@DOMAIN or group:GROUP, each perhaps with =GRANT+GRANT, with commas.",
  ),
  FLEETLOG_CONSOLE_SESSION: Duration.transform(durationMs)
    .prefault("12h")
    .describe("How long a sign-in by OIDC or by link lasts."),
});
