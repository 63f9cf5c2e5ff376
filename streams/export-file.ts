import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { describeIssues, FleetlogError } from "../schemas/errors.ts";
import { ExportHeader, ExportItem, exportFormat } from "../schemas/exports.ts";

// An export is JSON lines: a header, a line for each item, and the SHA-256 of all those. An item's
// bytes stand in its line exactly as the log has them, because masks count them.

const newline = 0x0a;
const bodyMark = ',"body":';
const base64Mark = ',"base64":';
const lineEnd = Buffer.from("}\n");
const checksumStart = Buffer.from('{"sha256":');
const errorStart = Buffer.from('{"error":');

const chunkBytes = 256 * 1024;
/** Room for the largest payload, a webhook of 25 MB, however it is escaped. */
const maxLineBytes = 256 * 1024 * 1024;

export type Carried = [item: ExportItem, body: Buffer];

function piecesOf([item, body]: Carried): Buffer[] {
  const start = JSON.stringify(item).slice(0, -1);
  const fits = (body[0] === 0x5b || body[0] === 0x7b) && !body.includes(newline) && isUtf8(body);
  if (fits) return [Buffer.from(start + bodyMark), body, lineEnd];
  return [Buffer.from(`${start}${base64Mark}"${body.toString("base64")}"`), lineEnd];
}

export async function* writeExport(header: ExportHeader, batches: AsyncIterable<Carried[]>) {
  const sum = createHash("sha256");
  const pieces: Buffer[] = [Buffer.from(`${JSON.stringify(header)}\n`)];
  let bytes = 0;
  const flush = () => {
    const chunk = Buffer.concat(pieces.splice(0));
    sum.update(chunk);
    bytes = 0;
    return chunk;
  };
  for await (const batch of batches) {
    for (const carried of batch) {
      pieces.push(...piecesOf(carried));
      bytes += carried[1].length;
      if (bytes >= chunkBytes) yield flush();
    }
  }
  yield flush();
  yield Buffer.from(`${JSON.stringify({ sha256: sum.digest("hex") })}\n`);
}

function invalid(why: string): FleetlogError {
  return new FleetlogError("INVALID_EXPORT", why);
}

const startsWith = (line: Buffer, start: Buffer) => start.equals(line.subarray(0, start.length));

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Lines without their ends. An editor or git may have added carriage returns or a BOM. */
async function* linesOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer[]> {
  const unfinished: Buffer[] = [];
  let unfinishedBytes = 0;
  const finished = (end: Buffer) => {
    const line = unfinished.length > 0 ? Buffer.concat([...unfinished.splice(0), end]) : end;
    unfinishedBytes = 0;
    const from = line[0] === 0xef && line[1] === 0xbb && line[2] === 0xbf ? 3 : 0;
    return line.subarray(from, line.at(-1) === 0x0d ? -1 : undefined);
  };
  for await (const bytes of chunks) {
    const chunk = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const lines: Buffer[] = [];
    let from = 0;
    for (let at = chunk.indexOf(newline); at >= 0; at = chunk.indexOf(newline, from)) {
      lines.push(finished(chunk.subarray(from, at)));
      from = at + 1;
    }
    if (from < chunk.length) unfinished.push(chunk.subarray(from));
    unfinishedBytes += chunk.length - from;
    if (unfinishedBytes > maxLineBytes) throw invalid("a line is too long for an export");
    yield lines;
  }
  yield [finished(Buffer.alloc(0))];
}

function headerOf(line: Buffer): ExportHeader {
  const json = jsonOf(line.toString()) as { format?: unknown } | undefined;
  if (json?.format !== exportFormat) throw invalid("it is not a file from fleetlog export");
  const { data, error } = ExportHeader.safeParse(json);
  if (error) throw invalid(`its first line is damaged: ${describeIssues(error)}`);
  return data;
}

export function carriedIn(line: Buffer): Carried {
  const raw = line.indexOf(bodyMark);
  const at = raw >= 0 ? raw : line.indexOf(base64Mark);
  const { data: item } = ExportItem.safeParse(jsonOf(`${line.toString("utf8", 0, at)}}`));
  if (!item) throw invalid("it is damaged: a line is not an item of an export");
  if (raw >= 0) return [item, line.subarray(at + bodyMark.length, -1)];
  return [item, Buffer.from(line.toString("latin1", at + base64Mark.length), "base64")];
}

/** Reads an export once. Nothing that it has given can be trusted until it has ended. */
export class ExportReader {
  #header: ExportHeader | undefined;
  sha256: string | undefined;
  readonly #sum = createHash("sha256");

  constructor(private readonly chunks: AsyncIterable<Uint8Array>) {}

  /** Known once the first lines have been given. */
  get header(): ExportHeader {
    if (!this.#header) throw invalid("it is empty");
    return this.#header;
  }

  /** The lines of the items, for `carriedIn`. */
  async *lines(): AsyncGenerator<Buffer[]> {
    for await (const lines of linesOf(this.chunks)) {
      const items = lines.filter((line) => line.length > 0 && this.#take(line));
      if (items.length > 0) yield items;
    }
    void this.header;
    if (!this.sha256) throw invalid("it is cut short: its last line is not a checksum");
  }

  /** Gives the number of items. */
  async check(): Promise<number> {
    let count = 0;
    for await (const lines of this.lines()) count += lines.length;
    return count;
  }

  #take(line: Buffer): boolean {
    if (this.sha256) throw invalid("there is more after its checksum");
    if (startsWith(line, errorStart)) {
      throw invalid(`the server broke off: ${line.toString("utf8", 0, 1000)}`);
    }
    if (this.#header && startsWith(line, checksumStart)) {
      this.sha256 = this.#sum.digest("hex");
      if (line.toString() === JSON.stringify({ sha256: this.sha256 })) return false;
      throw invalid("it is damaged: its checksum does not match");
    }
    this.#sum.update(line).update("\n");
    if (this.#header) return true;
    this.#header = headerOf(line);
    return false;
  }
}
