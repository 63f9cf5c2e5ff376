import { createPrivateKey, hash, sign } from "node:crypto";
import { z } from "zod";
import type { Config } from "../../schemas/config.ts";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import { readText } from "../runtime/documents.ts";

/** RSASSA-PKCS1-v1_5 with SHA-256, which is what GitHub takes. */
export type Signer = (text: string) => Promise<Buffer>;

async function readKey(path: string) {
  const fail = (why: string) =>
    new FleetlogError("NOT_CONFIGURED", `FLEETLOG_GITHUB_APP_KEY_FILE: ${why}`);
  const pem = await readText(path).catch((error) => {
    throw fail(messageOf(error));
  });
  try {
    const key = createPrivateKey(pem.replace(/\s*[\r\n]\s*/g, "\n"));
    if (key.asymmetricKeyType === "rsa") return key;
  } catch {
    // OpenSSL's reason says less than ours.
  }
  throw fail(`${path} is not an RSA private key in PEM, as GitHub gives it out`);
}

/** The file is read for each signature, so that a rotated Secret needs no restart. */
async function fileSigner(path: string): Promise<Signer> {
  await readKey(path);
  return async (text) => sign("sha256", Buffer.from(text), await readKey(path));
}

const Signed = z.object({ signature: z.base64().min(1) });

async function kmsSigner(url: string, keyFile: string | undefined): Promise<Signer> {
  const { GoogleAuth } = await import("google-auth-library");
  const google = new GoogleAuth({ scopes: "https://www.googleapis.com/auth/cloudkms", keyFile });
  google.useJWTAccessWithScope = true;
  return async (text) => {
    try {
      const data = { digest: { sha256: hash("sha256", text, "base64") } };
      const client = await google.getClient();
      const answer = await client.request({ url, method: "POST", data, timeout: 4000 });
      return Buffer.from(Signed.parse(answer.data).signature, "base64");
    } catch (error) {
      // The error itself carries the request, and with that Google's token.
      throw new FleetlogError("FORGE_TOKEN_REFRESH_FAILED", `Cloud KMS: ${messageOf(error)}`);
    }
  };
}

export function signerOf(settings: Config["minter"]): Promise<Signer> {
  const { FLEETLOG_GITHUB_APP_KEY_FILE: file, FLEETLOG_GITHUB_APP_KMS_KEY: version } = settings;
  if (file && !version) return fileSigner(file);
  if (version && !file) {
    const url = `${settings.FLEETLOG_KMS_API_URL.replace(/\/+$/, "")}/v1/${version}:asymmetricSign`;
    return kmsSigner(url, settings.FLEETLOG_MINTER_GOOGLE_KEY_FILE);
  }
  const message = "set one of FLEETLOG_GITHUB_APP_KEY_FILE and FLEETLOG_GITHUB_APP_KMS_KEY";
  throw new FleetlogError("NOT_CONFIGURED", message);
}
