import type { NatsConnection } from "nats";
import gte from "semver/functions/gte.js";
import { maxMessageBytes } from "./definitions.ts";
import type { ServerReport } from "./monitoring.ts";

/** Earlier servers do not sync their Raft log, whatever `sync_interval` says. */
export const minServerVersion = "2.10.23";

/** A reason not to trust a server with writes. */
export interface Hazard {
  about: "version" | "sync" | "payload";
  problem: string;
  fix: string;
}

/** A server that could not be asked is not held against the log: it may be the one that is down. */
export function serverHazards(
  { info }: Pick<NatsConnection, "info">,
  reports: readonly ServerReport[],
): Hazard[] {
  const stores = reports.flatMap((one) =>
    one instanceof Error || !one.jetstream.config ? [] : [one],
  );
  const versions = new Set([info?.version ?? "0.0.0", ...stores.map(({ version }) => version)]);
  const hazards: Hazard[] = [];
  for (const version of versions) {
    if (gte(version, minServerVersion)) continue;
    const problem = `nats-server ${version} can lose writes`;
    hazards.push({ about: "version", problem, fix: `use ${minServerVersion} or later` });
  }
  const lazy = stores.filter((one) => !one.jetstream.config?.sync_always);
  for (const name of new Set(lazy.map((one) => one.server_name))) {
    hazards.push({
      about: "sync",
      problem: `nats-server ${name} acknowledges writes before they are on disk`,
      fix: "set jetstream { sync_interval: always } in its configuration, and restart it",
    });
  }
  if ((info?.max_payload ?? 0) < maxMessageBytes) {
    const problem = "nats-server's max_payload must be at least 1MB";
    hazards.push({ about: "payload", problem, fix: "remove the setting, for that is its default" });
  }
  return hazards;
}
