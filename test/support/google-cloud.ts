import {
  constants,
  createPublicKey,
  generateKeyPairSync,
  privateEncrypt,
  verify,
} from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { StandIn } from "./chat/stand-in.ts";

export const keyVersion = "projects/p/locations/global/keyRings/r/cryptoKeys/k/cryptoKeyVersions/1";

/** DER's DigestInfo for SHA-256, up to the digest. */
const digestPrefix = Buffer.from("3031300d060960864801650304020105000420", "hex");
const failure = (code, status, message) => [code, { error: { code, status, message } }];

/** Cloud KMS's `asymmetricSign`, for one service account. */
export class Kms extends StandIn {
  /** By name: `{ key, state }`. */
  versions = new Map();
  bearers = [];

  async environment(folder) {
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    this.accountKey = createPublicKey(privateKey);
    const account = {
      type: "service_account",
      project_id: "p",
      client_email: "minter@p.example",
      private_key: privateKey.export({ type: "pkcs8", format: "pem" }),
    };
    await writeFile(join(folder, "account.json"), JSON.stringify(account));
    return {
      FLEETLOG_KMS_API_URL: this.url,
      FLEETLOG_GITHUB_APP_KMS_KEY: keyVersion,
      FLEETLOG_MINTER_GOOGLE_KEY_FILE: join(folder, "account.json"),
    };
  }

  answer({ headers }, { pathname }, text) {
    const bearer = headers.authorization?.split(" ")[1] ?? "";
    this.bearers.push(bearer);
    const [header, claims, proof = ""] = bearer.split(".");
    if (
      !verify(
        "sha256",
        Buffer.from(`${header}.${claims}`),
        this.accountKey,
        Buffer.from(proof, "base64url"),
      )
    )
      return failure(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.");
    if (!/auth\/cloud(kms|-platform)$/.test(JSON.parse(Buffer.from(claims, "base64url")).scope))
      return failure(403, "PERMISSION_DENIED", "Request had insufficient authentication scopes.");
    if (this.limited-- > 0) return failure(429, "RESOURCE_EXHAUSTED", "Quota exceeded.");
    const name = /^\/v1\/(.+):asymmetricSign$/.exec(pathname)?.[1];
    const { key, state } = this.versions.get(name) ?? {};
    if (!key) return failure(404, "NOT_FOUND", `CryptoKeyVersion ${name} not found.`);
    if (state !== "ENABLED")
      return failure(
        400,
        "FAILED_PRECONDITION",
        `${name} is not enabled, current state is: ${state}.`,
      );
    const digest = Buffer.from(JSON.parse(text).digest?.sha256 ?? "", "base64");
    if (digest.length !== 32) return failure(400, "INVALID_ARGUMENT", "The digest is not SHA-256.");
    const padding = constants.RSA_PKCS1_PADDING;
    const signature = privateEncrypt({ key, padding }, Buffer.concat([digestPrefix, digest]));
    return [200, { name, signature: signature.toString("base64"), protectionLevel: "SOFTWARE" }];
  }
}
