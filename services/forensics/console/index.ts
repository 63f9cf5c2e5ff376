import type { SignInMethods } from "../../../schemas/console.ts";
import { originOf } from "../../runtime/http.ts";
import type { Runtime } from "../../runtime/service.ts";
import { fileRoutes } from "./files.ts";
import { linkRoutes } from "./links.ts";
import { oidcRoutes } from "./oidc.ts";

/** The page, and the ways to get a token for it. All else that it does is the public API. */
export function consoleRoutes(runtime: Runtime): void {
  const { http, config, identity } = runtime;
  const schema = { hide: true };
  const issuer = config.console.FLEETLOG_OIDC_ISSUER;
  fileRoutes(http);
  linkRoutes(runtime);
  if (issuer) oidcRoutes(runtime, new URL(issuer));

  const methods: SignInMethods = { oidc: issuer ? new URL(issuer).host : null };
  http.get("/console/auth/methods", { config: { access: "public" }, schema }, () => methods);

  http.delete("/console/auth/session", { schema }, async (request) => {
    const token = request.headers.authorization?.split(" ").at(-1) ?? "";
    await identity.withdraw(token, originOf(request));
    return {};
  });
}
