import { join, resolve } from "node:path";

export const devKeyNames = [
  "admin",
  "detector",
  "diagnoser",
  "remediator",
  "communicator",
  "operator",
  "responder",
] as const;
export type DevKeyName = (typeof devKeyNames)[number];

/** `dev.json`: there while `fleetlog dev` is ready. */
export interface DevFile {
  url: string;
  metricsUrl: string;
  natsUrl: string;
  databaseUrl: string;
  webhookSecret: string;
  keys: Record<DevKeyName, string>;
  pid: number;
}

export function devFolder(given?: string): string {
  return resolve(given ?? (process.env.FLEETLOG_DATA || ".fleetlog"));
}

export function devFilePath(folder: string): string {
  return join(folder, "dev.json");
}
