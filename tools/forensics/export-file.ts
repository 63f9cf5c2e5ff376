import { createReadStream } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { pipeline as connected, Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import type { LoggedEvent } from "../../schemas/envelope.ts";
import { hasCode, messageOf } from "../../schemas/errors.ts";
import type { ExportHeader } from "../../schemas/exports.ts";
import { decodeBatch } from "../../streams/commit.ts";
import { type Carried, carriedIn, ExportReader } from "../../streams/export-file.ts";

/** Up to this many events are kept in memory. A larger file is read again for each question. */
const maxKeptEvents = 200_000;
const maxKeptBytes = 128 * 1024 * 1024;

export interface Checked {
  header: ExportHeader;
  /** Commits, payloads and entries of the index. */
  items: number;
  sha256?: string;
}

async function checked(chunks: AsyncIterable<Uint8Array>): Promise<Checked> {
  const reader = new ExportReader(chunks);
  const items = await reader.check();
  return { header: reader.header, items, sha256: reader.sha256 };
}

/** The file appears only once it is known to be whole. It is compressed if its name ends in .gz. */
export async function saveExport(path: string, chunks: AsyncIterable<Uint8Array>) {
  const unfinished = `${path}.${process.pid}.part`;
  const file = await open(unfinished, "wx", 0o600);
  let result: Checked | undefined;
  async function* checking() {
    const copy = new Readable({ objectMode: true, read() {} });
    const verdict = checked(copy);
    verdict.catch(() => {});
    for await (const chunk of chunks) {
      copy.push(chunk);
      yield chunk;
    }
    copy.push(null);
    result = await verdict;
  }
  try {
    const packing = path.endsWith(".gz") ? [createGzip({ level: 1 })] : [];
    await pipeline([
      Readable.from(checking()),
      ...packing,
      file.createWriteStream({ flush: true }),
    ]);
    await rename(unfinished, path);
    return result as Checked;
  } finally {
    await rm(unfinished, { force: true });
  }
}

/** A file from `fleetlog export`, which every reading checks against its checksum. */
export class ExportFile {
  #kept: LoggedEvent[][] | undefined;

  constructor(readonly path: string) {}

  check(): Promise<Checked> {
    return checked(this.#chunks()).catch((error) => Promise.reject(this.#named(error)));
  }

  async *items(): AsyncGenerator<Carried[]> {
    try {
      for await (const lines of new ExportReader(this.#chunks()).lines())
        yield lines.map(carriedIn);
    } catch (error) {
      throw this.#named(error);
    }
  }

  /** Stream by stream, each in its order. */
  async *events(): AsyncGenerator<LoggedEvent[]> {
    if (this.#kept) return yield* this.#kept;
    let kept: LoggedEvent[][] | undefined = [];
    let [count, bytes] = [0, 0];
    const payloads = new Map<string, Buffer>();
    for await (const items of this.items()) {
      const events = items.flatMap((carried) => eventsOf(carried, payloads));
      count += events.length;
      bytes += items.reduce((sum, [, body]) => sum + body.length, 0);
      if (count > maxKeptEvents || bytes > maxKeptBytes) kept = undefined;
      kept?.push(events);
      yield events;
    }
    this.#kept = kept;
  }

  async *#chunks(): AsyncGenerator<Uint8Array> {
    const file = await open(this.path);
    const { buffer: start } = await file.read(Buffer.alloc(2), 0, 2, 0).finally(() => file.close());
    const stored = createReadStream(this.path, { highWaterMark: 256 * 1024 });
    yield* start.toString("hex") === "1f8b" ? connected(stored, createGunzip(), () => {}) : stored;
  }

  #named(error: unknown): unknown {
    const unpacking = (error as NodeJS.ErrnoException).code?.startsWith("Z_");
    if (!unpacking && !hasCode(error, "INVALID_EXPORT")) return error;
    const why = unpacking ? `it is damaged or cut short (${messageOf(error)})` : messageOf(error);
    return new Error(`${this.path}: ${why}`, { cause: error });
  }
}

/** `payloads` are those that have come since the last commit. */
function eventsOf([item, body]: Carried, payloads: Map<string, Buffer>): LoggedEvent[] {
  if ("payload" in item) payloads.set(item.payload, body);
  if (!("stream" in item)) return [];
  const { stream, subject, sequence, indexes } = item;
  const events = decodeBatch(body).flatMap((event, place): LoggedEvent[] => {
    if (event instanceof Error) return [];
    const payload = payloads.get(event.dataref ?? "");
    const data = payload ? JSON.parse(payload.toString()) : event.data;
    return [{ stream, subject, sequence, index: indexes?.[place] ?? place, ...event, data }];
  });
  payloads.clear();
  return events;
}
