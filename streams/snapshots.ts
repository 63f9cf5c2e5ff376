import { crc32 } from "node:zlib";
import { nuid } from "nats";
import { z } from "zod";
import type { StreamName } from "../schemas/envelope.ts";
import { hasCode, messageOf } from "../schemas/errors.ts";
import { bufferOf } from "./commit.ts";
import { maxCommitBytes, snapshotStore, subjectToken } from "./definitions.ts";
import type { Log } from "./log.ts";
import { type Cursor, getMessage, whyDiverged } from "./lookups.ts";
import { readMessages } from "./pull.ts";

/** A snapshot is due when the log has grown by this much, and by a share of the last one's size. */
const minGrowthBytes = 48 * 1024 * 1024;
const growthShare = 1 / 3;

type Row = [key: string, value: unknown];

export interface Snapshot {
  /** The furthest commit in it. */
  cursor: Cursor;
  /** Where to read on from. */
  after: number;
  /** The last mask that its events were read under. */
  masked: number;
  instances: { subject: string; sequence: number; time: string; tables: Record<string, Row[]> }[];
}

const Manifest = z.object({
  id: z.string().regex(/^\w+$/),
  stateVersion: z.int(),
  cursor: z.object({ logId: z.string(), sequence: z.int(), commitId: z.string() }),
  after: z.int(),
  masked: z.int().default(0),
  first: z.int(),
  last: z.int(),
  bytes: z.int(),
  checksum: z.int(),
});
type Manifest = z.infer<typeof Manifest>;

/** A line of a snapshot starts an instance, or adds rows to one of its tables. */
type Line = Omit<Snapshot["instances"][number], "tables"> | { table: string; rows: Row[] };

/**
 * A kind's latest snapshot: lines of JSON in as many messages as they need, then a manifest. It
 * only saves time, so one that is missing, damaged or from another log is passed over.
 */
export class Snapshots {
  #grownBytes = 0;
  #last = { after: 0, bytes: 0 };
  #saving: Promise<void> | undefined;
  #stopped = false;
  readonly #prefix: string;

  constructor(
    private readonly log: Log,
    private readonly kind: { name: string; stream: StreamName; stateVersion: number },
  ) {
    this.#prefix = `${snapshotStore.prefix}.${subjectToken(kind.name)}`;
  }

  countBytes(bytes: number): void {
    this.#grownBytes += bytes;
  }

  saveIfDue(take: () => Snapshot): void {
    const dueAtBytes = Math.max(minGrowthBytes, this.#last.bytes * growthShare);
    if (this.#saving || this.#grownBytes < dueAtBytes) return;
    this.#grownBytes = 0;
    this.#saving = this.#save(take())
      .catch((error) => this.log.logger.warn(`no ${this.kind.name} snapshot: ${messageOf(error)}`))
      .finally(() => {
        this.#saving = undefined;
      });
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#saving;
  }

  /** One from before the last mask would bring the secret back. */
  async load(masked: number): Promise<Snapshot | undefined> {
    this.#last = { after: 0, bytes: 0 };
    const { manifest } = await this.#latest(masked);
    if (!manifest) return undefined;
    try {
      const snapshot = await this.#read(manifest);
      this.#last = manifest;
      return snapshot;
    } catch (error) {
      if (hasCode(error, "LOG_UNAVAILABLE")) throw error;
      // Another replica may have replaced it while we read.
      if ((await this.#latest(masked)).manifest?.id !== manifest.id) return this.load(masked);
      this.log.logger.warn(`ignoring the ${this.kind.name} snapshot: ${messageOf(error)}`);
      this.#last.after = manifest.after;
      return undefined;
    }
  }

  /** The manifest, if this code can use it on this log, and the sequence that replaces it. */
  async #latest(masked: number): Promise<{ sequence: number; manifest?: Manifest }> {
    const request = { last_by_subj: `${this.#prefix}.latest` };
    const message = await getMessage(this.log, snapshotStore.name, request);
    if (!message) return { sequence: 0 };
    const manifest = await Promise.resolve(message)
      .then(() => Manifest.parse(JSON.parse(message.data.toString())))
      .catch(() => undefined);
    const usable =
      manifest?.stateVersion === this.kind.stateVersion &&
      manifest.masked >= masked &&
      !(await whyDiverged(this.log, this.kind.stream, manifest.cursor));
    return { sequence: message.sequence, manifest: usable ? manifest : undefined };
  }

  async #read({ id, first, last, cursor, after, masked, checksum }: Manifest): Promise<Snapshot> {
    const instances: Snapshot["instances"] = [];
    const range = { filter: `${this.#prefix}.${id}`, after: first - 1, until: last };
    const pieces: Uint8Array[] = [];
    let sum = 0;
    for await (const { items } of readMessages(
      this.log,
      snapshotStore.name,
      range,
      (m) => m.data,
    )) {
      for (const piece of items) {
        sum = crc32(piece, sum);
        pieces.push(piece);
        if (piece.at(-1) !== 0x0a) continue;
        const line: Line = JSON.parse(
          String(pieces.length > 1 ? Buffer.concat(pieces) : bufferOf(piece)),
        );
        pieces.length = 0;
        const tables = instances.at(-1)?.tables;
        if ("subject" in line) instances.push({ ...line, tables: {} });
        else if (tables) {
          tables[line.table] ??= [];
          tables[line.table]?.push(...line.rows);
        }
      }
    }
    if (sum !== checksum) throw new Error("its checksum is wrong");
    return { cursor, after, masked, instances };
  }

  async #save(snapshot: Snapshot): Promise<void> {
    const { client, manager } = this.log.session;
    const latest = await this.#latest(snapshot.masked);
    if (latest.manifest && latest.manifest.after > this.#last.after) {
      // Another replica has taken one since we last looked.
      this.#last = latest.manifest;
      return;
    }
    const { cursor, after, masked } = snapshot;
    const { stateVersion } = this.kind;
    const counts = { first: 0, last: 0, bytes: 0, checksum: 0 };
    const manifest: Manifest = { id: nuid.next(), stateVersion, cursor, after, masked, ...counts };
    const subject = `${this.#prefix}.${manifest.id}`;
    try {
      for (const piece of piecesOf(snapshot)) {
        if (this.#stopped) throw new Error("stopping");
        manifest.last = (await client.publish(subject, piece)).seq;
        manifest.first ||= manifest.last;
        manifest.bytes += piece.length;
        manifest.checksum = crc32(piece, manifest.checksum);
      }
    } catch (error) {
      await manager.streams.purge(snapshotStore.name, { filter: subject });
      throw error;
    }
    // Conditional, so that of two replicas saving at once only one removes the other's pieces.
    const expect = { lastSubjectSequence: latest.sequence };
    const { seq } = await client.publish(`${this.#prefix}.latest`, JSON.stringify(manifest), {
      expect,
    });
    this.#last = manifest;
    const older = { filter: `${this.#prefix}.*`, seq: manifest.first || seq };
    // JetStream takes "before sequence 1" to mean everything.
    if (older.seq > 1) await manager.streams.purge(snapshotStore.name, older);
  }
}

function* piecesOf(snapshot: Snapshot): Generator<Buffer> {
  for (const line of linesOf(snapshot)) {
    const bytes = Buffer.from(`${line}\n`);
    for (let at = 0; at < bytes.length; at += maxCommitBytes) {
      yield bytes.subarray(at, at + maxCommitBytes);
    }
  }
}

function* linesOf({ instances }: Snapshot): Generator<string> {
  for (const { tables, ...instance } of instances) {
    yield JSON.stringify(instance satisfies Line);
    for (const [table, rows] of Object.entries(tables)) {
      let encoded: string[] = [];
      let length = 0;
      for (const [index, row] of rows.entries()) {
        const json = JSON.stringify(row);
        encoded.push(json);
        length += json.length;
        if (length < maxCommitBytes / 2 && index < rows.length - 1) continue;
        yield `{"table":${JSON.stringify(table)},"rows":[${encoded.join(",")}]}`;
        encoded = [];
        length = 0;
      }
    }
  }
}
