import { randomUUID } from "node:crypto";
import {
  DiscardPolicy,
  type JetStreamManager,
  type NatsConnection,
  nanos,
  type ObjectStore,
  RetentionPolicy,
  StorageType,
  type StreamConfig,
} from "nats";
import { inputStreams, type StreamSettings } from "../schemas/config.ts";
import { type StreamName, streamNames } from "../schemas/envelope.ts";
import { FleetlogError } from "../schemas/errors.ts";
import { apiCodes, hasApiCode } from "./failures.ts";

const GiB = 1024 ** 3;

/** NATS's default `max_payload`, which counts headers too. */
export const maxMessageBytes = 1024 * 1024;
export const maxCommitBytes = maxMessageBytes - 8 * 1024;

/** Each stream owns the subjects under its prefix. */
export const streams: Record<StreamName, { prefix: string; quotaBytes: number }> = {
  RECORDS: { prefix: "kslate", quotaBytes: 8 * GiB },
  GITHUB: { prefix: "github", quotaBytes: 4 * GiB },
  CLUSTER: { prefix: "cluster", quotaBytes: 4 * GiB },
  CHAT: { prefix: "chat", quotaBytes: GiB },
  DECISIONS: { prefix: "decisions", quotaBytes: 4 * GiB },
  AUDIT: { prefix: "audit", quotaBytes: GiB },
};

/** Beside the log: what can be derived from it, and payloads too big for a message. */
export const snapshotStore = { name: "FLEETLOG_SNAPSHOTS", prefix: "fleetlog.snapshots" };
export const indexStore = { name: "FLEETLOG_INDEX", prefix: "fleetlog.index" };
export const payloadBucket = {
  name: "FLEETLOG_PAYLOADS",
  stream: "OBJ_FLEETLOG_PAYLOADS",
  quotaBytes: 4 * GiB,
};

/** The log's streams, and what is stored beside them. */
export const storeNames = [
  ...streamNames,
  payloadBucket.stream,
  indexStore.name,
  snapshotStore.name,
];

/** Set when a stream is created, so that a stream made again is not taken for the old one. */
export const logIdKey = "fleetlog.id";

/** A name as one subject token: anything but letters, digits, `_` and `-` becomes `%XX`. */
export function subjectToken(name: string): string {
  if (/^[\w-]+$/.test(name)) return name;
  if (name === "") return "%";
  return name.replace(/[^\w-]+/g, (text) =>
    Buffer.from(text).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}

export function subjectOf(stream: StreamName, ...names: string[]): string {
  return [streams[stream].prefix, ...names.map(subjectToken)].join(".");
}

export interface StreamOptions {
  replicas: number;
  streams: Partial<Record<StreamName | "PAYLOADS", StreamSettings>>;
}

type Wanted = Partial<StreamConfig> & { name: string };

/** Creates what is missing. Of an existing stream it changes only what was set explicitly. */
export async function ensureStores(
  connection: NatsConnection,
  manager: JetStreamManager,
  options: StreamOptions,
): Promise<ObjectStore> {
  await ensureStreams(manager, options);
  const { quotaBytes } = options.streams.PAYLOADS ?? {};
  const payloads = await connection.jetstream({ timeout: 10_000 }).views.os(payloadBucket.name, {
    storage: StorageType.File,
    replicas: options.replicas,
    max_bytes: quotaBytes ?? payloadBucket.quotaBytes,
  });
  const wanted = { name: payloadBucket.stream, num_replicas: options.replicas };
  await ensureStream(manager, wanted, quotaBytes ? { max_bytes: quotaBytes } : {});
  return payloads;
}

async function ensureStreams(manager: JetStreamManager, options: StreamOptions) {
  const base = {
    storage: StorageType.File,
    discard: DiscardPolicy.New,
    num_replicas: options.replicas,
    max_msg_size: maxMessageBytes,
  };
  const permanent = { ...base, deny_delete: true, deny_purge: true };
  const ensureLogStream = (name: StreamName) => {
    const { quotaBytes, retentionMs } = options.streams[name] ?? {};
    const wanted = {
      ...permanent,
      name,
      subjects: [`${streams[name].prefix}.>`],
      max_bytes: streams[name].quotaBytes,
      // No commit carries a Nats-Msg-Id, and the window may not exceed a stream's retention.
      duplicate_window: nanos(100),
      metadata: { [logIdKey]: randomUUID() },
    };
    return ensureStream(manager, wanted, {
      ...(quotaBytes !== undefined && { max_bytes: quotaBytes }),
      ...(retentionMs !== undefined && { max_age: nanos(retentionMs) }),
    });
  };
  const subjects = ({ name, prefix }: typeof indexStore) => ({ name, subjects: [`${prefix}.>`] });
  await Promise.all([
    ...streamNames.map(ensureLogStream),
    ensureStream(manager, { ...base, ...subjects(snapshotStore), duplicate_window: nanos(100) }),
    ensureStream(manager, { ...permanent, ...subjects(indexStore), max_msgs_per_subject: 1 }),
  ]);
}

async function ensureStream(
  manager: JetStreamManager,
  wanted: Wanted,
  explicit: Partial<StreamConfig> = {},
) {
  const { config } = await manager.streams.info(wanted.name).catch(async (error) => {
    if (!hasApiCode(error, apiCodes.streamNotFound)) throw error;
    return manager.streams.add({ ...wanted, ...explicit }).catch((error) => {
      // Another replica created it first.
      if (hasApiCode(error, apiCodes.streamExists)) return manager.streams.info(wanted.name);
      throw error;
    });
  });
  const changed = {
    ...explicit,
    num_replicas: Math.max(config.num_replicas, wanted.num_replicas ?? 1),
  };
  const unsafe = unsafeSettings({ ...config, ...changed });
  if (unsafe.length > 0) {
    const message = `stream ${wanted.name} could lose events: it needs ${unsafe.join(", ")}`;
    throw new FleetlogError("NOT_CONFIGURED", message);
  }
  const changes = Object.entries(changed) as [keyof StreamConfig, unknown][];
  if (changes.some(([key, value]) => config[key] !== value)) {
    await manager.streams.update(wanted.name, changed);
  }
}

/** The settings that a stream lacks, and without which it would drop what it acknowledged. */
export function unsafeSettings(config: StreamConfig & { persist_mode?: string }): string[] {
  const mayExpire = inputStreams.some((name) => name === config.name);
  const needs = {
    "file storage": config.storage !== StorageType.File,
    "discard new": config.discard !== DiscardPolicy.New,
    "limits retention": config.retention !== RetentionPolicy.Limits,
    "no max_age": config.max_age > 0 && !mayExpire,
    "no max_msgs_per_subject": config.max_msgs_per_subject > 0 && config.name !== indexStore.name,
    "the default persist_mode": config.persist_mode === "async",
  };
  return Object.entries(needs).flatMap(([need, lacking]) => (lacking ? [need] : []));
}
