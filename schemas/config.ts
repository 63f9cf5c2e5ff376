import type { z } from "zod";
import { type StreamName, streamNames } from "./envelope.ts";
import { FleetlogError, parseOrThrow } from "./errors.ts";
import { GatewayVariables } from "./gateway-variables.ts";
import { KubernetesVariables, ServerVariables } from "./server-variables.ts";
import { StorageVariables, StreamVariables } from "./storage-variables.ts";
import { AgentVariables } from "./variables/agent.ts";
import { AuditsVariables } from "./variables/audits.ts";
import { ConsoleVariables } from "./variables/console.ts";
import { ExecVariables } from "./variables/exec.ts";
import { ForensicsVariables } from "./variables/forensics.ts";
import { GitopsVariables } from "./variables/gitops.ts";
import { MinterVariables } from "./variables/minter.ts";
import { TelemetryVariables } from "./variables/telemetry.ts";
import { VcsVariables } from "./variables/vcs.ts";

export { inputStreams } from "./storage-variables.ts";

/** Every variable, under the heading that the reference page gives it. */
export const variableGroups = {
  Server: ServerVariables,
  "NATS and Postgres": StorageVariables,
  Streams: StreamVariables,
  Kubernetes: KubernetesVariables,
  Chat: GatewayVariables,
  Agent: AgentVariables,
  Commands: ExecVariables,
  Minter: MinterVariables,
  "Version control": VcsVariables,
  Suggestions: GitopsVariables,
  Audits: AuditsVariables,
  Console: ConsoleVariables,
  Forensics: ForensicsVariables,
  Telemetry: TelemetryVariables,
};

export type Variables = Record<string, string | undefined>;

export interface StreamSettings {
  quotaBytes?: number;
  /** Zero keeps events for ever. */
  retentionMs?: number;
}

function logSettings(
  parsed: z.output<typeof StorageVariables>,
  limits: z.output<typeof StreamVariables>,
) {
  const { FLEETLOG_NATS_CERT_FILE: certFile, FLEETLOG_NATS_KEY_FILE: keyFile } = parsed;
  if (!certFile !== !keyFile) throw bothNeeded("FLEETLOG_NATS_CERT_FILE", "FLEETLOG_NATS_KEY_FILE");
  const streams: Partial<Record<StreamName | "PAYLOADS", StreamSettings>> = {};
  for (const stream of [...streamNames, "PAYLOADS"] as const) {
    const quotaBytes = limits[`FLEETLOG_QUOTA_${stream}`];
    streams[stream] = { quotaBytes, retentionMs: limits[`FLEETLOG_RETENTION_${stream}`] };
  }
  return {
    url: parsed.NATS_URL,
    tls: { caFile: parsed.FLEETLOG_NATS_CA_FILE, certFile, keyFile },
    credentialsFile: parsed.FLEETLOG_NATS_CREDS_FILE,
    monitorUrls: listOf(parsed.FLEETLOG_NATS_MONITOR_URL),
    systemUrl: parsed.FLEETLOG_NATS_SYSTEM_URL,
    replicas: parsed.FLEETLOG_REPLICAS,
    streams,
  };
}

function listOf(text: string | undefined): string[] {
  return text?.split(",").flatMap((one) => one.trim() || []) ?? [];
}

function bothNeeded(one: string, other: string): FleetlogError {
  return new FleetlogError("NOT_CONFIGURED", `${one} and ${other}: both are needed`);
}

/** A platform is used only if the chat file is there too: a token in a shell is not a decision. */
function gatewaySettings(parsed: z.output<typeof GatewayVariables>, otherSecret: string) {
  const { FLEETLOG_CHAT: file, SLACK_APP_TOKEN: appToken, SLACK_BOT_TOKEN: botToken } = parsed;
  const { GOOGLE_CHAT_SUBSCRIPTION: subscription, DISCORD_TOKEN: token } = parsed;
  if (file && !appToken !== !botToken) throw bothNeeded("SLACK_APP_TOKEN", "SLACK_BOT_TOKEN");
  const google = {
    keyFile: parsed.GOOGLE_APPLICATION_CREDENTIALS,
    apiUrl: parsed.GOOGLE_CHAT_API_URL,
    pubsubUrl: parsed.GOOGLE_PUBSUB_API_URL,
  };
  return {
    file,
    executorToken: parsed.FLEETLOG_EXECUTOR_TOKEN,
    firstEventGraceMs: parsed.A2A_FIRST_EVENT_GRACE,
    // Any secret that the replicas share and the log does not hold will do.
    salt: parsed.SESSION_KV_SALT ?? botToken ?? token ?? otherSecret,
    slack:
      file && appToken && botToken
        ? { appToken, botToken, apiUrl: parsed.SLACK_API_URL }
        : undefined,
    googleChat: file && subscription ? { subscription, ...google } : undefined,
    discord: file && token ? { token, apiUrl: parsed.DISCORD_API_URL } : undefined,
  };
}

export function configFromEnvironment(variables: Variables) {
  // Compose and Helm render a missing value as an empty one.
  const environment = Object.fromEntries(Object.entries(variables).filter(([, value]) => value));
  const parse = <Schema extends z.ZodType>(schema: Schema) =>
    parseOrThrow(schema, environment, "NOT_CONFIGURED");
  const storage = parse(StorageVariables);
  const server = parse(ServerVariables);
  const kubernetes = parse(KubernetesVariables);
  return {
    log: {
      ...logSettings(storage, parse(StreamVariables)),
      observeOnly: server.FLEETLOG_OBSERVE_ONLY,
    },
    databaseUrl: storage.DATABASE_URL,
    host: server.FLEETLOG_HOST,
    port: server.FLEETLOG_PORT,
    // Replicas that share a machine need only be told apart by one port.
    metricsPort: server.FLEETLOG_METRICS_PORT ?? (server.FLEETLOG_PORT === 7420 ? 7421 : 0),
    serviceUrl: server.FLEETLOG_SERVICE_URL?.replace(/\/+$/, ""),
    adminKey: server.FLEETLOG_ADMIN_KEY,
    logLevel: server.FLEETLOG_LOG_LEVEL,
    webhookSecret: server.GITHUB_WEBHOOK_SECRET,
    gateway: {
      ...gatewaySettings(parse(GatewayVariables), server.FLEETLOG_ADMIN_KEY ?? storage.NATS_URL),
      publicUrl: server.FLEETLOG_PUBLIC_URL?.replace(/\/+$/, ""),
    },
    exec: parse(ExecVariables),
    minter: parse(MinterVariables),
    vcs: parse(VcsVariables),
    gitops: parse(GitopsVariables),
    audits: parse(AuditsVariables),
    console: parse(ConsoleVariables),
    forensics: parse(ForensicsVariables),
    telemetry: parse(TelemetryVariables),
    agent: parse(AgentVariables),
    watcher: {
      sources: listOf(kubernetes.FLEETLOG_CLUSTERS ?? kubernetes.FLEETLOG_KUBECONFIG),
      ownName: kubernetes.FLEETLOG_CLUSTER_NAME,
      triageFile: kubernetes.FLEETLOG_TRIAGE,
    },
    kubernetes: {
      /** A file, or `in-cluster`. Without it, Kubernetes is never contacted. */
      source: kubernetes.FLEETLOG_KUBECONFIG,
      audience: kubernetes.FLEETLOG_AUDIENCE,
      userAudience: kubernetes.FLEETLOG_USER_AUDIENCE,
      classNamespace: kubernetes.FLEETLOG_CLASS_NAMESPACE,
    },
  };
}
export type Config = ReturnType<typeof configFromEnvironment>;
