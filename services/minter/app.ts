import { request } from "@octokit/request";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import type { MintRequest } from "../../schemas/minter.ts";
import { redactText } from "../runtime/redaction.ts";
import type { Signer } from "./signers.ts";

export interface App {
  id: string;
  apiUrl: string;
  sign: Signer;
}

/** GitHub takes ten minutes at most. A minute at each end allows for clocks that differ. */
async function jwtOf({ id: iss, sign }: App): Promise<string> {
  const now = Math.floor(Date.now() / 1000);
  const unsigned = [
    { alg: "RS256", typ: "JWT" },
    { iss, iat: now - 60, exp: now + 540 },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${unsigned}.${(await sign(unsigned)).toString("base64url")}`;
}

const remedies = new Map([
  [401, "check FLEETLOG_GITHUB_APP_ID, its key and this machine's clock"],
  [404, "check FLEETLOG_GITHUB_APP_ID, and install the App on the repository"],
  [422, "let the App write to contents, pull requests and issues"],
]);

/** Made anew, because Octokit's error carries the request. */
function asFailure(error: { status?: number }): never {
  const remedy = remedies.get(error.status ?? 0);
  const message = `GitHub: ${redactText(messageOf(error)).slice(0, 300)}`;
  throw remedy
    ? new FleetlogError("FORGE_FORBIDDEN", `${message}; ${remedy}`)
    : new FleetlogError("FORGE_TOKEN_REFRESH_FAILED", message);
}

/** An installation token for one repository, and how long it is good for by GitHub's own clock. */
export async function mint(app: App, repository: string, permissions: MintRequest["permissions"]) {
  const [owner = "", repo = ""] = repository.split("/");
  const github = request.defaults({
    baseUrl: app.apiUrl.replace(/\/+$/, ""),
    headers: { authorization: `Bearer ${await jwtOf(app)}`, "user-agent": "fleetlog" },
    request: { signal: AbortSignal.timeout(4000) },
  });
  const installation = await github("GET /repos/{owner}/{repo}/installation", {
    owner,
    repo,
  }).catch(asFailure);
  const { data, headers } = await github(
    "POST /app/installations/{installation_id}/access_tokens",
    {
      installation_id: installation.data.id,
      repositories: [repo],
      // Never empty, which GitHub would take for all that the App may do.
      permissions: { ...permissions, metadata: "read" },
    },
  ).catch(asFailure);
  const nowMs = Date.parse(headers.date ?? "") || Date.now();
  return {
    token: data.token,
    lifeSeconds: Math.floor((Date.parse(data.expires_at) - nowMs) / 1000),
  };
}
