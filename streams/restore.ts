import { randomUUID } from "node:crypto";
import { type ConsumerConfig, headers, type StreamConfig } from "nats";
import { type StreamName, streamNames } from "../schemas/envelope.ts";
import type { ExportHeader } from "../schemas/exports.ts";
import { consumerPrefix } from "./brakes.ts";
import { commitIdHeader } from "./commit.ts";
import { indexStore, logIdKey, snapshotStore, streams } from "./definitions.ts";
import type { Carried } from "./export-file.ts";
import { notStored } from "./failures.ts";
import type { Log } from "./log.ts";
import { importedKey } from "./lookups.ts";
import { putPayload } from "./payloads.ts";

const maxInFlight = 256;
const maxBytesInFlight = 8 * 1024 * 1024;
const publishTimeoutMs = 60_000;

/**
 * Replaces the streams by those of an export. The whole log keeps its ids and sequences, so that
 * every position, cursor and mask in it stays true. A part becomes a new log.
 */
export class Restore {
  /** The subjects of DECISIONS that it has written. */
  readonly decided = new Set<string>();
  readonly #last = new Map<StreamName, number>();
  readonly #reactors: [stream: string, Partial<ConsumerConfig>][] = [];
  readonly #inFlight: Promise<unknown>[] = [];
  #bytesInFlight = 0;

  constructor(
    private readonly log: Log,
    private readonly header: ExportHeader,
  ) {}

  async begin(): Promise<void> {
    const { part, streams: cut } = this.header;
    for (const stream of streamNames) {
      const { log_id, first } = part ? { log_id: randomUUID(), first: 1 } : cut[stream];
      const metadata = { [logIdKey]: log_id, [importedKey]: "0" };
      await this.#recreate(stream, { metadata, first_seq: first > 1 ? first : 0 });
      this.#last.set(stream, Math.max(0, first - 1));
    }
    for (const { name } of [indexStore, snapshotStore]) await this.#recreate(name, {});
  }

  async add([item, body]: Carried): Promise<void> {
    if ("payload" in item) return putPayload(this.log, item.payload, body);
    if ("index" in item) return this.#send(indexStore.name, item.index, body, {});
    const { stream, sequence, commit } = item;
    let { subject } = item;
    if (!this.header.part) await this.#fill(stream, sequence - 1);
    // A part of an aggregate's events would make a wrong state, so none is to read them.
    else if (stream === "DECISIONS") subject = subject.replace(".", ".imported.");
    if (stream === "DECISIONS") this.decided.add(subject);
    await this.#append(stream, subject, commit, body);
  }

  async end(): Promise<void> {
    const { part, streams: cut } = this.header;
    for (const stream of part ? [] : streamNames) await this.#fill(stream, cut[stream].last);
    await this.#settle();
    const { manager } = this.log.session;
    for (const [stream, last] of this.#last) {
      const { metadata } = (await manager.streams.info(stream)).config;
      await manager.streams.update(stream, { metadata: { ...metadata, [importedKey]: `${last}` } });
    }
    // They start at the end again, and are there before a server that waits can decide anything.
    for (const [stream, config] of this.#reactors) await manager.consumers.add(stream, config);
  }

  /** With the quota and replicas that it had. */
  async #recreate(name: string, changes: Partial<StreamConfig>): Promise<void> {
    const { manager } = this.log.session;
    const { config } = await manager.streams.info(name);
    for await (const consumer of manager.consumers.list(name)) {
      if (consumer.name.startsWith(consumerPrefix)) this.#reactors.push([name, consumer.config]);
    }
    await manager.streams.delete(name);
    await manager.streams.add({ ...config, ...changes });
  }

  /** Empty commits hold the places of those that expired while the export was being written. */
  async #fill(stream: StreamName, through: number): Promise<void> {
    while ((this.#last.get(stream) ?? 0) < through) {
      await this.#append(stream, `${streams[stream].prefix}._expired`, "", Buffer.from("[]"));
    }
  }

  #append(stream: StreamName, subject: string, id: string, body: Buffer): Promise<void> {
    const last = this.#last.get(stream) ?? 0;
    this.#last.set(stream, last + 1);
    const header = headers();
    header.set(commitIdHeader, id);
    header.set("Nats-Expected-Stream", stream);
    return this.#send(stream, subject, body, { headers: header }, last + 1);
  }

  async #send(stream: string, subject: string, body: Buffer, options: object, sequence?: number) {
    const sent = this.log.session.client
      .publish(subject, body, { ...options, timeout: publishTimeoutMs })
      .then(
        ({ seq }) => {
          if (seq === (sequence ?? seq)) return;
          throw new Error(`something else wrote to ${stream} meanwhile; stop it, and import again`);
        },
        (error) => Promise.reject(notStored(`stream ${stream}`, error)),
      );
    // It is awaited with the others; until then it must not count as unhandled.
    sent.catch(() => {});
    this.#bytesInFlight += body.length;
    const full = this.#inFlight.push(sent) >= maxInFlight || this.#bytesInFlight > maxBytesInFlight;
    if (full) await this.#settle();
  }

  async #settle(): Promise<void> {
    this.#bytesInFlight = 0;
    await Promise.all(this.#inFlight.splice(0));
  }
}
