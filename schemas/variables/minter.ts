import { z } from "zod";

const keyVersion =
  /^projects\/[\w.:-]+\/locations\/[\w-]+\/keyRings\/[\w-]+\/cryptoKeys\/[\w-]+\/cryptoKeyVersions\/\d+$/;

export const MinterVariables = z.object({
  FLEETLOG_GITHUB_APP_ID: z
    .string()
    .trim()
    .regex(/^[\w.]{1,64}$/, "expected the App's id or client id")
    .optional()
    .describe("The GitHub App's id. Give it to the broker too, which then uses the minter."),
  FLEETLOG_GITHUB_APP_KEY_FILE: z
    .string()
    .regex(/^(?!.*PRIVATE KEY).{1,1000}$/, "expected the path of a file, not the key itself")
    .optional()
    .describe("For the minter: a file with the App's private key, as PEM."),
  FLEETLOG_GITHUB_APP_KMS_KEY: z
    .string()
    .regex(
      keyVersion,
      "expected projects/P/locations/L/keyRings/R/cryptoKeys/K/cryptoKeyVersions/N",
    )
    .optional()
    .describe("For the minter, in place of a file: the key's version in Cloud KMS."),
  FLEETLOG_KMS_API_URL: z
    .url({ protocol: /^https?$/ })
    .default("https://cloudkms.googleapis.com")
    .describe("Cloud KMS's API."),
  FLEETLOG_MINTER_CALLER: z
    .string()
    .regex(/^sa:[a-z0-9-]+\/[a-z0-9.-]+$/, "expected sa:NAMESPACE/NAME")
    .optional()
    .describe("The broker's ServiceAccount, as sa:NAMESPACE/NAME. Then no other caller is served."),
  FLEETLOG_MINTER_SCOPE: z
    .string()
    .default("platform-agent-scope")
    .describe("The scope that the broker asks for, and the only one that the minter has."),
  FLEETLOG_MINTER_TOKEN_FILE: z
    .string()
    .optional()
    .describe(
      "A token that the broker shows at FLEETLOG_MINTER_URL, in place of a Google ID token.",
    ),
  FLEETLOG_MINTER_GOOGLE_KEY_FILE: z
    .string()
    .optional()
    .describe(
      "A Google key for Cloud KMS and ID tokens. Default: application default credentials.",
    ),
  FLEETLOG_MINTER_AUDIENCE: z
    .string()
    .optional()
    .describe("The audience of that Google ID token. Default: FLEETLOG_MINTER_URL."),
});
