import { z } from "zod";
import { type StreamName, streamNames } from "./envelope.ts";
import { Duration, durationMs } from "./time.ts";
import { Size } from "./variables/size.ts";

/** Only these may expire: every other stream is state that decisions are made from. */
export const inputStreams: readonly StreamName[] = ["GITHUB", "CLUSTER", "CHAT"];

const Retention = z.union(
  [z.literal("forever").transform(() => 0), Duration.transform(durationMs)],
  "expected a duration such as 90d, or forever",
);

function urlsOf(protocol: RegExp, rule: string) {
  const isUrl = (text: string) => {
    const url = URL.parse(text.trim());
    return url !== null && protocol.test(url.protocol) && url.host !== "";
  };
  return z
    .string("required: the nats:// URL of a server with JetStream")
    .refine((text) => text.split(",").every(isUrl), rule);
}

const NatsUrls = urlsOf(/^(nats|tls):$/, "expected nats://HOST:PORT or tls://HOST:PORT");
const optionalFile = (what: string) => z.string().optional().describe(what);

export const StorageVariables = z.object({
  NATS_URL: NatsUrls.describe(
    "Required. One or more `nats://` or `tls://` URLs, with commas. The first may hold " +
      "`USER:PASSWORD@` or `TOKEN@`.",
  ).meta({ secret: true }),
  FLEETLOG_NATS_CA_FILE: optionalFile("The authority that signed NATS's certificate. Implies TLS."),
  FLEETLOG_NATS_CERT_FILE: optionalFile("A client certificate for NATS. Implies TLS."),
  FLEETLOG_NATS_KEY_FILE: optionalFile("That certificate's key."),
  FLEETLOG_NATS_CREDS_FILE: optionalFile("A NATS `.creds` file, or a file with an NKey seed."),
  FLEETLOG_NATS_MONITOR_URL: urlsOf(/^https?:$/, "expected http://HOST:8222")
    .optional()
    .describe("Each NATS server's monitoring URL, with commas, to check sync mode and disk."),
  FLEETLOG_NATS_SYSTEM_URL: NatsUrls.optional()
    .describe("Or NATS's URL with a user of the system account, for the same checks.")
    .meta({ secret: true }),
  FLEETLOG_REPLICAS: z.coerce
    .number()
    .int()
    .min(1)
    .max(5)
    .default(1)
    .describe("Copies of each stream. A stream with fewer is given more at start."),
  DATABASE_URL: z
    .url({ protocol: /^postgres(ql)?$/, error: "expected a postgres:// URL" })
    .optional()
    .describe("Postgres. For TLS, end it with `?sslmode=verify-full&sslrootcert=FILE`.")
    .meta({ secret: true }),
});

const quota = (of: string) => Size.optional().describe(`The quota of ${of}, such as \`20GiB\`.`);

function retention(stream: StreamName) {
  if (!inputStreams.includes(stream))
    return z.never(`only ${inputStreams.join(", ")} can expire`).optional();
  return Retention.optional().describe(
    `How long \`${stream}\` keeps events: \`90d\`, \`forever\`.`,
  );
}

export const StreamVariables = z.object(
  Object.fromEntries<z.ZodType<number | undefined>>([
    ...streamNames.map((stream) => [`FLEETLOG_QUOTA_${stream}`, quota(`\`${stream}\``)] as const),
    ["FLEETLOG_QUOTA_PAYLOADS", quota("payloads too big for a message")],
    ...streamNames.map((stream) => [`FLEETLOG_RETENTION_${stream}`, retention(stream)] as const),
  ]),
);
