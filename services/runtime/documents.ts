import { createReadStream } from "node:fs";
import { LineCounter, parseAllDocuments } from "yaml";
import type { z } from "zod";
import { describeIssues, FleetlogError } from "../../schemas/errors.ts";

const maxFileBytes = 4 * 1024 * 1024;

/** The text of a file, or of standard input for `-`. */
export async function readText(path: string, maxBytes = maxFileBytes): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new Error(`${path} is over ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new Error(`${path} is not UTF-8; save it as UTF-8`);
  }
}

/** The documents of a YAML or JSON file that are not empty, each with the line it starts on. */
export async function readDocuments(path: string): Promise<{ line: number; value: unknown }[]> {
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments((await readText(path)).replace(/\r\n?/g, "\n"), {
    lineCounter,
    merge: true,
  });
  const found = documents.flatMap((document) => {
    const [error] = document.errors;
    if (error) throw new Error(`${path}: ${error.message.trim()}`);
    const value: unknown = document.toJS();
    const { line } = lineCounter.linePos(document.contents?.range[0] ?? 0);
    return value === null ? [] : [{ line, value }];
  });
  if (found.length === 0) throw new Error(`${path} is empty`);
  return found;
}

export async function readOneDocument(path: string): Promise<unknown> {
  const [first, second] = await readDocuments(path);
  if (second) throw new Error(`${path}:${second.line}: expected one document`);
  return first?.value;
}

/** A service's settings from a file or from `FILE#SECTION`, or its defaults without one. */
export async function readSettings<Schema extends z.ZodType>(
  schema: Schema,
  file: string | undefined,
): Promise<z.output<Schema>> {
  const [, path = file, section] = /^(.*)#(chat|triage|audits)$/s.exec(file ?? "") ?? [];
  const whole = path ? await readOneDocument(path) : {};
  const { data, error } = schema.safeParse(
    section ? (whole as Record<string, unknown>)[section] : whole,
  );
  if (error) throw new FleetlogError("NOT_CONFIGURED", `${file}: ${describeIssues(error)}`);
  return data;
}
