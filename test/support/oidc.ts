import { hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair, SignJWT } from "jose";

const clientId = "fleetlog";
const clientSecret = "a secret: with+odd/characters";

/**
 * An OpenID provider, by OpenID Connect Core and RFC 7636. Whoever comes is `person`, or declines
 * if that is null. `thin` keeps the claims for userinfo, and `spoil` goes over the ID token's.
 */
export class OidcProvider {
  person = null;
  thin = false;
  spoil = {};
  down = false;
  redirectUris = [];
  methods = ["client_secret_basic", "client_secret_post"];
  #codes = new Map();
  #accessTokens = new Map();

  static async start(defer) {
    const provider = new OidcProvider();
    const keys = await generateKeyPair("RS256");
    provider.signingKey = keys.privateKey;
    provider.jwk = { ...(await exportJWK(keys.publicKey)), kid: "1", use: "sig", alg: "RS256" };
    const server = createServer(async (request, response) => {
      const url = new URL(request.url, provider.url);
      const form = new URLSearchParams(await text(request));
      const [status, body, headers] = await provider.#answer(url, request.headers, form);
      response.writeHead(status, { "content-type": "application/json", ...headers });
      response.end(JSON.stringify(body));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    defer(() => server.close().closeAllConnections());
    provider.url = `http://127.0.0.1:${server.address().port}`;
    return provider;
  }

  /** Registers a fleetlog at this URL, and gives its variables. */
  register(publicUrl) {
    this.redirectUris.push(`${publicUrl}/console/signed-in`);
    return {
      FLEETLOG_PUBLIC_URL: publicUrl,
      FLEETLOG_OIDC_ISSUER: this.url,
      FLEETLOG_OIDC_CLIENT_ID: clientId,
      FLEETLOG_OIDC_CLIENT_SECRET: clientSecret,
    };
  }

  #answer({ pathname, searchParams }, { authorization = "" }, form) {
    if (this.down) return [503, {}];
    if (pathname === "/.well-known/openid-configuration") return [200, this.#metadata()];
    if (pathname === "/keys") return [200, { keys: [this.jwk] }];
    if (pathname === "/authorize") return this.#authorize(Object.fromEntries(searchParams));
    if (pathname === "/token") return this.#token(Object.fromEntries(form), authorization);
    if (pathname !== "/userinfo") return [404, {}];
    const person = this.#accessTokens.get(authorization.replace("Bearer ", ""));
    return person
      ? [200, person]
      : [401, {}, { "www-authenticate": 'Bearer error="invalid_token"' }];
  }

  #metadata() {
    return {
      issuer: this.url,
      authorization_endpoint: `${this.url}/authorize`,
      token_endpoint: `${this.url}/token`,
      userinfo_endpoint: `${this.url}/userinfo`,
      jwks_uri: `${this.url}/keys`,
      response_types_supported: ["code"],
      subject_types_supported: ["public"],
      id_token_signing_alg_values_supported: ["RS256"],
      code_challenge_methods_supported: ["S256"],
      token_endpoint_auth_methods_supported: this.methods,
    };
  }

  #authorize(asked) {
    if (asked.client_id !== clientId || !this.redirectUris.includes(asked.redirect_uri))
      return [400, { error: "invalid_request" }];
    const back = (fields) => {
      const query = new URLSearchParams({ ...fields, state: asked.state });
      return [302, {}, { location: `${asked.redirect_uri}?${query}` }];
    };
    if (asked.response_type !== "code") return back({ error: "unsupported_response_type" });
    if (!asked.scope.split(" ").includes("openid")) return back({ error: "invalid_scope" });
    if (asked.code_challenge_method !== "S256") return back({ error: "invalid_request" });
    if (!this.person) return back({ error: "access_denied", error_description: "declined" });
    const code = randomUUID();
    this.#codes.set(code, { ...asked, person: { sub: randomUUID(), ...this.person } });
    return back({ code });
  }

  #knowsClient(form, authorization) {
    const basic = atob(authorization.replace("Basic ", "")).split(":");
    const [method, id, secret] = authorization
      ? ["client_secret_basic", ...basic.map((part) => new URLSearchParams(`v=${part}`).get("v"))]
      : [form.client_secret ? "client_secret_post" : "none", form.client_id, form.client_secret];
    const proven = method === "none" || secret === clientSecret;
    return this.methods.includes(method) && id === clientId && proven;
  }

  async #token(form, authorization) {
    if (!this.#knowsClient(form, authorization)) return [401, { error: "invalid_client" }];
    if (form.grant_type !== "authorization_code") return [400, { error: "unsupported_grant_type" }];
    const grant = this.#codes.get(form.code);
    this.#codes.delete(form.code);
    const challenge = hash("sha256", form.code_verifier ?? "", "base64url");
    if (grant?.code_challenge !== challenge || grant.redirect_uri !== form.redirect_uri)
      return [400, { error: "invalid_grant" }];
    const { person, nonce } = grant;
    const iat = Math.floor(Date.now() / 1000);
    const about = this.thin ? { sub: person.sub } : person;
    const claims = { ...about, iss: this.url, aud: clientId, nonce, iat, exp: iat + 300 };
    const id_token = await new SignJWT({ ...claims, ...this.spoil })
      .setProtectedHeader({ alg: "RS256", kid: "1" })
      .sign(this.signingKey);
    const access_token = randomUUID();
    this.#accessTokens.set(access_token, person);
    return [200, { token_type: "Bearer", access_token, id_token, expires_in: 300 }];
  }
}
