import bytes from "bytes";
import { z } from "zod";
import { type StreamName, streamNames } from "./envelope.ts";
import { FleetlogError, parseOrThrow } from "./errors.ts";
import { Duration, durationMs } from "./time.ts";
import { AgentVariables } from "./variables/agent.ts";
import { AuditsVariables } from "./variables/audits.ts";
import { ConsoleVariables } from "./variables/console.ts";
import { ExecVariables } from "./variables/exec.ts";
import { ForensicsVariables } from "./variables/forensics.ts";
import { GitopsVariables } from "./variables/gitops.ts";
import { MinterVariables } from "./variables/minter.ts";
import { TelemetryVariables } from "./variables/telemetry.ts";
import { VcsVariables } from "./variables/vcs.ts";

/** Only these may expire: every other stream is state that decisions are made from. */
export const inputStreams: readonly StreamName[] = ["GITHUB", "CLUSTER", "CHAT"];

export interface StreamSettings {
  quotaBytes?: number;
  /** Zero keeps events for ever. */
  retentionMs?: number;
}

const Port = z.coerce.number().int().min(0).max(65_535);

const Size = z
  .string()
  .regex(/^\d+(\.\d+)? ?[KMGT]i?B$/i, "expected a size such as 512MiB or 8GiB")
  .transform((text) => bytes.parse(text.replace(/i/i, "")) ?? 0)
  .pipe(z.number().min(1024, "must be at least 1KiB"));

const Retention = z.union(
  [z.literal("forever").transform(() => 0), Duration.transform(durationMs)],
  "expected a duration such as 90d, or forever",
);

const Environment = z.object({
  NATS_URL: z.string("required: the nats:// URL of a server with JetStream"),
  DATABASE_URL: z
    .url({ protocol: /^postgres(ql)?$/, error: "expected a postgres:// URL" })
    .optional(),
  FLEETLOG_HOST: z.string().default("127.0.0.1"),
  FLEETLOG_PORT: Port.default(7420),
  FLEETLOG_METRICS_PORT: Port.optional(),
  FLEETLOG_ADMIN_KEY: z.string().min(24, "must be at least 24 characters").optional(),
  FLEETLOG_REPLICAS: z.coerce.number().int().min(1).max(5).default(1),
  FLEETLOG_LOG_LEVEL: z.enum(["debug", "info", "warn", "error", "silent"]).default("info"),
  GITHUB_WEBHOOK_SECRET: z.string().optional(),
  FLEETLOG_KUBECONFIG: z.string().optional(),
  FLEETLOG_CLUSTERS: z.string().optional(),
  FLEETLOG_CLUSTER_NAME: z.string().max(120).default("in-cluster"),
  FLEETLOG_TRIAGE: z.string().optional(),
  FLEETLOG_CHAT: z.string().optional(),
  FLEETLOG_PUBLIC_URL: z.url().optional(),
  FLEETLOG_EXECUTOR_TOKEN: z.string().optional(),
  A2A_FIRST_EVENT_GRACE: Duration.transform(durationMs).optional(),
  SESSION_KV_SALT: z.string().trim().optional(),
  SLACK_APP_TOKEN: z.string().optional(),
  SLACK_BOT_TOKEN: z.string().optional(),
  SLACK_API_URL: z.url().optional(),
  GOOGLE_CHAT_SUBSCRIPTION: z
    .string()
    .regex(
      /^projects\/[^/]+\/subscriptions\/[^/]+$/,
      "expected projects/PROJECT/subscriptions/NAME",
    )
    .optional(),
  GOOGLE_APPLICATION_CREDENTIALS: z.string().optional(),
  GOOGLE_CHAT_API_URL: z.url().optional(),
  GOOGLE_PUBSUB_API_URL: z.url().default("https://pubsub.googleapis.com"),
  DISCORD_TOKEN: z.string().optional(),
  DISCORD_API_URL: z.url().optional(),
  FLEETLOG_AUDIENCE: z.string().default("fleetlog"),
  FLEETLOG_USER_AUDIENCE: z.string().optional(),
  FLEETLOG_CLASS_NAMESPACE: z.string().optional(),
});

function streamSettings(stream: StreamName, environment: object): StreamSettings {
  const quota = `FLEETLOG_QUOTA_${stream}`;
  const retention = `FLEETLOG_RETENTION_${stream}`;
  const refused = z.never(`only ${inputStreams.join(", ")} can expire`);
  const schema = z.object({
    [quota]: Size.optional(),
    [retention]: (inputStreams.includes(stream) ? Retention : refused).optional(),
  });
  const parsed = parseOrThrow(schema, environment, "NOT_CONFIGURED");
  return { quotaBytes: parsed[quota], retentionMs: parsed[retention] };
}

/** A platform is used only if the chat file is there too: a token in a shell is not a decision. */
function gatewaySettings(parsed: z.output<typeof Environment>) {
  const { FLEETLOG_CHAT: file, SLACK_APP_TOKEN: appToken, SLACK_BOT_TOKEN: botToken } = parsed;
  const { GOOGLE_CHAT_SUBSCRIPTION: subscription, DISCORD_TOKEN: token } = parsed;
  if (file && !appToken !== !botToken) {
    throw new FleetlogError(
      "NOT_CONFIGURED",
      "SLACK_APP_TOKEN and SLACK_BOT_TOKEN: both are needed",
    );
  }
  const google = {
    keyFile: parsed.GOOGLE_APPLICATION_CREDENTIALS,
    apiUrl: parsed.GOOGLE_CHAT_API_URL,
    pubsubUrl: parsed.GOOGLE_PUBSUB_API_URL,
  };
  return {
    file,
    publicUrl: parsed.FLEETLOG_PUBLIC_URL?.replace(/\/+$/, ""),
    executorToken: parsed.FLEETLOG_EXECUTOR_TOKEN,
    firstEventGraceMs: parsed.A2A_FIRST_EVENT_GRACE,
    // Any secret that the replicas share and the log does not hold will do.
    salt:
      parsed.SESSION_KV_SALT ?? botToken ?? token ?? parsed.FLEETLOG_ADMIN_KEY ?? parsed.NATS_URL,
    slack:
      file && appToken && botToken
        ? { appToken, botToken, apiUrl: parsed.SLACK_API_URL }
        : undefined,
    googleChat: file && subscription ? { subscription, ...google } : undefined,
    discord: file && token ? { token, apiUrl: parsed.DISCORD_API_URL } : undefined,
  };
}

export function configFromEnvironment(variables: Record<string, string | undefined>) {
  // Compose and Helm render a missing value as an empty one.
  const environment = Object.fromEntries(Object.entries(variables).filter(([, value]) => value));
  const parsed = parseOrThrow(Environment, environment, "NOT_CONFIGURED");
  const streams: Partial<Record<StreamName, StreamSettings>> = {};
  for (const stream of streamNames) streams[stream] = streamSettings(stream, environment);
  return {
    log: { url: parsed.NATS_URL, replicas: parsed.FLEETLOG_REPLICAS, streams },
    databaseUrl: parsed.DATABASE_URL,
    host: parsed.FLEETLOG_HOST,
    port: parsed.FLEETLOG_PORT,
    // Replicas that share a machine need only be told apart by one port.
    metricsPort: parsed.FLEETLOG_METRICS_PORT ?? (parsed.FLEETLOG_PORT === 7420 ? 7421 : 0),
    adminKey: parsed.FLEETLOG_ADMIN_KEY,
    logLevel: parsed.FLEETLOG_LOG_LEVEL,
    webhookSecret: parsed.GITHUB_WEBHOOK_SECRET,
    gateway: gatewaySettings(parsed),
    exec: parseOrThrow(ExecVariables, environment, "NOT_CONFIGURED"),
    minter: parseOrThrow(MinterVariables, environment, "NOT_CONFIGURED"),
    vcs: parseOrThrow(VcsVariables, environment, "NOT_CONFIGURED"),
    gitops: parseOrThrow(GitopsVariables, environment, "NOT_CONFIGURED"),
    audits: parseOrThrow(AuditsVariables, environment, "NOT_CONFIGURED"),
    console: parseOrThrow(ConsoleVariables, environment, "NOT_CONFIGURED"),
    forensics: parseOrThrow(ForensicsVariables, environment, "NOT_CONFIGURED"),
    telemetry: parseOrThrow(TelemetryVariables, environment, "NOT_CONFIGURED"),
    agent: parseOrThrow(AgentVariables, environment, "NOT_CONFIGURED"),
    watcher: {
      sources:
        (parsed.FLEETLOG_CLUSTERS ?? parsed.FLEETLOG_KUBECONFIG)
          ?.split(",")
          .map((one) => one.trim()) ?? [],
      ownName: parsed.FLEETLOG_CLUSTER_NAME,
      triageFile: parsed.FLEETLOG_TRIAGE,
    },
    kubernetes: {
      /** A file, or `in-cluster`. Without it, Kubernetes is never contacted. */
      source: parsed.FLEETLOG_KUBECONFIG,
      audience: parsed.FLEETLOG_AUDIENCE,
      userAudience: parsed.FLEETLOG_USER_AUDIENCE,
      classNamespace: parsed.FLEETLOG_CLASS_NAMESPACE,
    },
  };
}
export type Config = ReturnType<typeof configFromEnvironment>;
