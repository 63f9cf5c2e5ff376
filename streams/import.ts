import { setTimeout as sleep } from "node:timers/promises";
import { nuid } from "nats";
import type { Logger } from "pino";
import { type Envelope, streamNames } from "../schemas/envelope.ts";
import { FleetlogError } from "../schemas/errors.ts";
import { type ExportHeader, seedTypes } from "../schemas/exports.ts";
import { Aggregates } from "./aggregates.ts";
import { shard } from "./brakes.ts";
import { subjectOf } from "./definitions.ts";
import { effectsOf } from "./effects.ts";
import type { Carried } from "./export-file.ts";
import { isImporting, lockLog, unlockLog } from "./import-lock.ts";
import { Log, type LogOptions } from "./log.ts";
import { headOf, lastSequence } from "./lookups.ts";
import { publish } from "./publish.ts";
import { readCommits } from "./read.ts";
import { Restore } from "./restore.ts";

const connectTimeoutMs = 10_000;
/** For a write that a server had sent before it heard of the import. */
const settleMs = 100;
const keysSubject = subjectOf("DECISIONS", "keys", shard);
const origin = { actor: "fleetlog:import" };

async function withLog<T>(options: LogOptions, logger: Logger, work: (log: Log) => Promise<T>) {
  const log = new Log({ ...options, importing: true }, logger);
  try {
    await log.nextSession(AbortSignal.timeout(connectTimeoutMs)).catch(() => log.assertConnected());
    return await work(log);
  } finally {
    await log.close();
  }
}

async function assertEmpty(log: Log): Promise<void> {
  for (const stream of streamNames) {
    const { last: until } = await headOf(log, stream);
    for await (const { items } of readCommits(log, stream, { until })) {
      const found = items
        .flatMap((commit) => commit.decode())
        .find((event) => event instanceof Error || !seedTypes.includes(event.type));
      if (!found) continue;
      const what = found instanceof Error ? "a message" : `an event of type ${found.type}`;
      const message = `this install is not empty: ${stream} has ${what}. Import into a new one`;
      throw new FleetlogError("NOT_EMPTY", message);
    }
  }
}

/** Shuts the servers out of a log that is empty, or that holds only what an earlier import left. */
async function takeOver(log: Log): Promise<void> {
  const { connection, manager } = log.session;
  const resumed = await isImporting(manager);
  if (!resumed) await assertEmpty(log);
  await lockLog(connection, manager, log.options.replicas);
  await sleep(settleMs);
  if (resumed) return;
  await assertEmpty(log).catch(async (error) => {
    await unlockLog(manager);
    throw error;
  });
}

async function keyEvents(log: Log): Promise<Envelope[]> {
  const range = { filter: keysSubject, until: await lastSequence(log, "DECISIONS", keysSubject) };
  const events: Envelope[] = [];
  for await (const { items } of readCommits(log, "DECISIONS", range)) {
    for (const event of items.flatMap((commit) => commit.decode())) {
      if (!(event instanceof Error)) events.push(event);
    }
  }
  return events;
}

/** Of a key that both have, the file has the last word: it may have been revoked. */
async function keepKeys(log: Log, own: Envelope[]): Promise<void> {
  const hashOf = ({ data }: Envelope) => (data as { hash: string }).hash;
  const imported = new Set((await keyEvents(log)).map(hashOf));
  for (const event of own.filter((one) => !imported.has(hashOf(one)))) {
    const id = nuid.next();
    const events = [JSON.stringify({ ...event, id: `${id}-0`, time: new Date().toISOString() })];
    const expectedSequence = await lastSequence(log, "DECISIONS", keysSubject);
    await publish(log, { stream: "DECISIONS", subject: keysSubject, id, events, expectedSequence });
  }
}

/** The install that the file came from has most likely carried them out since. */
async function giveUpEffects(log: Log, reactor: string): Promise<number> {
  const effects = new Aggregates(log, effectsOf(reactor));
  try {
    while (!effects.isReady) {
      log.assertConnected();
      await sleep(10);
    }
    const pending = [...((await effects.read(shard))?.state.pending ?? [])];
    const reason = "it was pending in an export, and an import carries nothing out";
    for (const [fail, { attempt }] of pending) {
      await effects.execute(shard, { fail, attempt, reason }, origin);
    }
    return pending.length;
  } finally {
    await effects.stop();
  }
}

/**
 * Restores an export into an empty install, whose servers wait meanwhile. If it fails they go on
 * waiting, and it can be run again. Gives the number of effects that it gave up.
 */
export async function importLog(
  options: LogOptions,
  logger: Logger,
  file: { header: ExportHeader; items: AsyncIterable<Carried[]> },
): Promise<number> {
  const { ownKeys, decided } = await withLog(options, logger, async (log) => {
    const resumed = await isImporting(log.session.manager);
    await takeOver(log);
    // Otherwise they are those of the file that was being imported.
    const ownKeys = resumed ? [] : await keyEvents(log);
    const restore = new Restore(log, file.header);
    await restore.begin();
    for await (const batch of file.items) for (const carried of batch) await restore.add(carried);
    await restore.end();
    return { ownKeys, decided: restore.decided };
  });
  // A new connection knows nothing of the streams that were replaced.
  return withLog(options, logger, async (log) => {
    await keepKeys(log, ownKeys);
    let givenUp = 0;
    for (const subject of decided) {
      const reactor = /^decisions\.effects-([^.]+)\./.exec(subject)?.[1];
      if (reactor) givenUp += await giveUpEffects(log, decodeURIComponent(reactor));
    }
    await unlockLog(log.session.manager);
    return givenUp;
  });
}
