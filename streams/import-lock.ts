import { type JetStreamManager, type NatsConnection, StorageType } from "nats";
import { apiCodes, hasApiCode } from "./failures.ts";

// While this stream exists the log is half restored, and no server opens it. It outlives an import
// that dies.
const lock = "FLEETLOG_IMPORT";
const lockedSubject = "fleetlog.import";

export async function isImporting(manager: JetStreamManager): Promise<boolean> {
  return manager.streams.info(lock).then(
    () => true,
    (error) => (hasApiCode(error, apiCodes.streamNotFound) ? false : Promise.reject(error)),
  );
}

/** Throws during an import, and ends the connection when one begins. */
export async function giveWayToImport(connection: NatsConnection, manager: JetStreamManager) {
  connection.subscribe(lockedSubject, { callback: (error) => void (error ?? connection.close()) });
  if (!(await isImporting(manager))) return;
  throw new Error("an import is under way; if it has died, run fleetlog import again");
}

export async function lockLog(connection: NatsConnection, manager: JetStreamManager, replicas = 1) {
  if (!(await isImporting(manager))) {
    const settings = { storage: StorageType.File, num_replicas: replicas, max_bytes: 1024 };
    await manager.streams.add({ name: lock, ...settings });
  }
  connection.publish(lockedSubject);
  await connection.flush();
}

export async function unlockLog(manager: JetStreamManager): Promise<void> {
  await manager.streams.delete(lock);
}
