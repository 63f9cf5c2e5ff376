import { FleetlogError } from "../../schemas/errors.ts";
import { brokerIdentity, mintPath } from "../../schemas/minter.ts";
import { readText } from "../runtime/documents.ts";
import type { Runtime } from "../runtime/service.ts";

/** Where to ask for a token, and what shows that it is the broker that asks. */
export type Minter = () => Promise<{ url: string; proof: string }>;

function ownMinter({ config, http, identity, url }: Runtime): Minter {
  const here = identity.ownToken(brokerIdentity);
  const anywhere = identity.serviceToken(brokerIdentity);
  const peer = config.serviceUrl?.replaceAll("{service}", "minter");
  const elsewhere = config.vcs.FLEETLOG_MINTER_URL ?? (peer && peer + mintPath);
  return async () => {
    if (http.hasRoute({ method: "POST", url: mintPath }))
      return { url: url() + mintPath, proof: here };
    if (elsewhere) return { url: elsewhere, proof: await anywhere() };
    const message = "serve the minter with the broker, or set FLEETLOG_SERVICE_URL";
    throw new FleetlogError("NOT_CONFIGURED", message);
  };
}

async function googleIdToken(audience: string, keyFile: string | undefined): Promise<string> {
  const { GoogleAuth } = await import("google-auth-library");
  const client = await new GoogleAuth({ keyFile }).getIdTokenClient(audience);
  return client.idTokenProvider.fetchIdToken(audience);
}

export function minterOf(runtime: Runtime): Minter | undefined {
  const { minter, vcs } = runtime.config;
  const { FLEETLOG_MINTER_URL: url } = vcs;
  const { FLEETLOG_MINTER_TOKEN_FILE: file, FLEETLOG_MINTER_AUDIENCE: audience } = minter;
  // Read each time, because Kubernetes replaces a projected token in place.
  if (url && file) return async () => ({ url, proof: (await readText(file)).trim() });
  if (minter.FLEETLOG_GITHUB_APP_ID) return ownMinter(runtime);
  if (!url) return undefined;
  const keyFile = minter.FLEETLOG_MINTER_GOOGLE_KEY_FILE;
  return async () => ({ url, proof: await googleIdToken(audience ?? url, keyFile) });
}
