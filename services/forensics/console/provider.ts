import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import * as openid from "openid-client";
import type { OidcFinish, OidcStart } from "../../../schemas/console.ts";
import { FleetlogError, messageOf } from "../../../schemas/errors.ts";
import type { Claims } from "./admission.ts";

interface Settings {
  issuer: URL;
  clientId: string;
  clientSecret?: string;
  redirectUri: string;
  scopes: string;
}

/** From the verifier, so that a code is of use only to the tab that asked for it. */
function checksOf(verifier: string) {
  const derive = (use: string) => hash("sha256", `${use} ${verifier}`, "base64url");
  return { state: derive("state"), nonce: derive("nonce") };
}

/** Basic is the standard's default, but providers disagree on how its parts are escaped. */
function authentication(secret: string | undefined): openid.ClientAuth {
  if (!secret) return openid.None();
  return (server, ...request) => {
    const inBody = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
    (inBody ? openid.ClientSecretPost : openid.ClientSecretBasic)(secret)(server, ...request);
  };
}

function reasonOf(error: unknown): string {
  if (
    error instanceof openid.ResponseBodyError ||
    error instanceof openid.AuthorizationResponseError
  )
    return [error.error, error.error_description].filter(Boolean).join(": ");
  if (error instanceof openid.WWWAuthenticateChallengeError)
    return "it does not accept this client's credentials";
  const { cause } = error as Error;
  return messageOf(cause instanceof Error ? cause : error);
}

/** An OpenID provider, by the code flow with PKCE. Nothing is kept between the two steps. */
export class Provider {
  readonly #discovered = new LRUCache<string, openid.Configuration>({
    max: 1,
    ttl: 3_600_000,
    fetchMethod: () => {
      const { issuer, clientId, clientSecret } = this.settings;
      const execute = [openid.enableNonRepudiationChecks];
      if (issuer.protocol === "http:") execute.push(openid.allowInsecureRequests);
      const options = { execute, timeout: 10 };
      return openid.discovery(issuer, clientId, undefined, authentication(clientSecret), options);
    },
  });

  constructor(private readonly settings: Settings) {}

  async start(): Promise<OidcStart> {
    const verifier = openid.randomPKCECodeVerifier();
    const url = openid.buildAuthorizationUrl(await this.#configuration(), {
      redirect_uri: this.settings.redirectUri,
      scope: this.settings.scopes,
      code_challenge: await openid.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      ...checksOf(verifier),
    });
    return { url: url.href, verifier };
  }

  /** Some providers leave claims out of the ID token, so the `needed` are then asked for. */
  async finish({ verifier, query }: OidcFinish, needed: readonly string[]): Promise<Claims> {
    const configuration = await this.#configuration();
    const { state, nonce } = checksOf(verifier);
    const returned = Object.assign(new URL(this.settings.redirectUri), { search: query });
    try {
      const tokens = await openid.authorizationCodeGrant(configuration, returned, {
        pkceCodeVerifier: verifier,
        expectedState: state,
        expectedNonce: nonce,
      });
      const claims = tokens.claims() as openid.IDToken;
      const complete = needed.every((claim) => claim in claims);
      if (complete || !configuration.serverMetadata().userinfo_endpoint) return claims;
      const more = await openid.fetchUserInfo(configuration, tokens.access_token, claims.sub);
      // An address and the word that it is verified must come from the same answer.
      const email_verified = ("email" in claims ? claims : more).email_verified;
      return { ...more, ...claims, email_verified };
    } catch (error) {
      const message = `signing in at ${this.settings.issuer.host} failed: ${reasonOf(error)}`;
      throw new FleetlogError("UNAUTHENTICATED", message);
    }
  }

  #configuration(): Promise<openid.Configuration> {
    return this.#discovered.forceFetch("configuration").catch((error) => {
      const message = `no OpenID provider answers at ${this.settings.issuer}: ${reasonOf(error)}`;
      throw new FleetlogError("IDENTITY_UNAVAILABLE", message);
    });
  }
}
