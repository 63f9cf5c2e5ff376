import { generateKeyPairSync, randomBytes, verify } from "node:crypto";
import { Failure, found } from "./answers.ts";
import { installationShape } from "./shapes.ts";

let keys;

/** The GitHub App, which is installed on every repository. */
export class App {
  id = 4471;
  slug = "fleetlog";
  permissions = { contents: "write", pull_requests: "write", issues: "write", metadata: "read" };
  /** Every installation token that was made: `{ token, repositories, permissions, expiresMs }`. */
  minted = [];
  tokenLifeMs = 3_600_000;

  get login() {
    return `${this.slug}[bot]`;
  }

  /** As GitHub gives it out: PKCS #1, in PEM. */
  get privateKey() {
    keys ??= generateKeyPairSync("rsa", { modulusLength: 2048 });
    return keys.privateKey.export({ type: "pkcs1", format: "pem" });
  }

  checkJwt(jwt = "", nowMs) {
    const [header, claims, signature = ""] = jwt.split(".");
    const signed = Buffer.from(`${header}.${claims}`);
    const decode = (part) => JSON.parse(Buffer.from(part, "base64url"));
    const sound = verify("sha256", signed, this.privateKey, Buffer.from(signature, "base64url"));
    if (!sound || decode(header).alg !== "RS256") {
      throw new Failure(401, "A JSON web token could not be decoded");
    }
    const { iss, iat, exp } = decode(claims);
    const now = nowMs / 1000;
    if (String(iss) !== String(this.id)) throw new Failure(404, "Integration not found");
    if (!(iat <= now)) throw new Failure(401, "'Issued at' claim ('iat') must be in the past");
    if (!(exp > now))
      throw new Failure(401, "'Expiration time' claim ('exp') must be in the future");
    if (exp > now + 600) {
      throw new Failure(401, "'Expiration time' claim ('exp') is too far in the future");
    }
  }
}

const ownerOf = (repo) => repo.name.split("/")[0];

function mint({ github, params, body }) {
  const { app } = github;
  const installed = github.repositories.filter(
    (repo) => installationShape(github, ownerOf(repo)).id === Number(params.installation_id),
  );
  const owner = ownerOf(found(installed[0]));
  const repositories =
    body.repositories?.map((name) => github.repository(`${owner}/${name}`)?.name) ??
    installed.map((repo) => repo.name);
  if (repositories.includes(undefined)) {
    const message = "There is at least one repository that does not exist or is not accessible";
    throw new Failure(422, `${message} to the parent installation.`);
  }
  const { permissions = app.permissions } = body;
  const granted = ([name, level]) => ["write", level].includes(app.permissions[name]);
  if (!Object.entries(permissions).every(granted)) {
    throw new Failure(422, "The permissions requested are not granted to this installation.");
  }
  const parts = [30, 180, 170].map((bytes) => randomBytes(bytes).toString("base64url"));
  const token = `ghs_${app.id}_eyJ${parts.join(".")}`;
  const expiresMs = github.nowMs + app.tokenLifeMs;
  const grant = { token, login: app.login, repositories, permissions, expiresMs };
  app.minted.push(grant);
  github.tokens.set(token, grant);
  const expires_at = new Date(expiresMs).toISOString().replace(/\.\d+/, "");
  return [201, { token, expires_at, permissions, repository_selection: "selected" }];
}

/** These take the App's JWT. */
export const appRoutes = {
  "GET /repos/{owner}/{repo}/installation": ({ github, params: { owner, repo } }) => [
    200,
    installationShape(github, ownerOf(found(github.repository(`${owner}/${repo}`)))),
  ],
  "POST /app/installations/{installation_id}/access_tokens": mint,
};
