import { OidcFinish } from "../../../schemas/console.ts";
import { FleetlogError } from "../../../schemas/errors.ts";
import type { Runtime } from "../../runtime/service.ts";
import { bounded } from "../bounded.ts";
import { admit, type Policy } from "./admission.ts";
import type { Provider } from "./provider.ts";

function required(name: string, value: string | undefined): string {
  if (value) return value;
  throw new FleetlogError("NOT_CONFIGURED", `${name}: required with FLEETLOG_OIDC_ISSUER`);
}

export function oidcRoutes({ http, config, identity }: Runtime, issuer: URL): void {
  const variables = config.console;
  const settings = {
    issuer,
    clientId: required("FLEETLOG_OIDC_CLIENT_ID", variables.FLEETLOG_OIDC_CLIENT_ID),
    clientSecret: variables.FLEETLOG_OIDC_CLIENT_SECRET,
    redirectUri: `${required("FLEETLOG_PUBLIC_URL", config.gateway.publicUrl)}/console/signed-in`,
    scopes: variables.FLEETLOG_OIDC_SCOPES,
  };
  const policy: Policy = {
    nameClaim: variables.FLEETLOG_OIDC_NAME_CLAIM,
    groupsClaim: variables.FLEETLOG_OIDC_GROUPS_CLAIM,
    admissions: variables.FLEETLOG_OIDC_USERS ?? [],
  };
  const byGroup = policy.admissions.some(({ who }) => who.startsWith("group:"));
  const needed = [policy.nameClaim, ...(byGroup ? [policy.groupsClaim] : [])];
  let loaded: Promise<Provider> | undefined;
  const provider = () => {
    loaded ??= import("./provider.ts").then(({ Provider }) => new Provider(settings));
    return loaded;
  };
  const limit = bounded("sign-ins", 8, 56);
  const route = { config: { access: "public" }, bodyLimit: 16 * 1024 } as const;

  http.post("/console/auth/oidc/start", { ...route, schema: { hide: true } }, async () =>
    (await provider()).start(),
  );

  http.post(
    "/console/auth/oidc/finish",
    { ...route, schema: { hide: true, body: OidcFinish } },
    async ({ body }) => {
      const person = admit(
        policy,
        await limit(async () => (await provider()).finish(body, needed)),
      );
      const ttlMs = variables.FLEETLOG_CONSOLE_SESSION;
      return identity.issue({ ...person, ttlMs }, { actor: person.identity });
    },
  );
}
