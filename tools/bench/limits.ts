import { messageOf } from "../../schemas/errors.ts";
import { table } from "../cli/output.ts";
import { type Parser, parsers, runOf } from "./parsers.ts";

const screenLength = 16 * 1024;
const factor = 4;
const longestLength = 1024 * 1024;
const longEnoughMs = 100;

type Shape = [start: string, unit: string];

async function leastMs({ read }: Parser, shape: Shape, length: number, runs: number) {
  const text = runOf(...shape, length);
  let least = Number.POSITIVE_INFINITY;
  for (let run = 0; run < runs; run++) {
    const startMs = performance.now();
    await read(text);
    least = Math.min(least, performance.now() - startMs);
  }
  return least;
}

/** Of each piece after each other, and each pair in turn: the three that take longest. */
async function slowestShapes(parser: Parser): Promise<Shape[]> {
  const timed: { shape: Shape; ms: number }[] = [];
  for (const one of parser.pieces) {
    for (const other of parser.pieces) {
      for (const shape of [[one, other] as Shape, ["", one + other] as Shape])
        timed.push({ shape, ms: await leastMs(parser, shape, screenLength, 1) });
    }
  }
  return timed
    .sort((a, b) => b.ms - a.ms)
    .slice(0, 3)
    .map(({ shape }) => shape);
}

/** Time is about length to this power: 1 is linear and 2 quadratic. */
async function growthOf(parser: Parser, shape: Shape) {
  let [length, ms] = [screenLength, await leastMs(parser, shape, screenLength, 3)];
  const firstMs = ms;
  do {
    length *= factor;
    ms = await leastMs(parser, shape, length, 2);
  } while (length < longestLength && ms < longEnoughMs);
  return { shape, length, ms, power: Math.log(ms / firstMs) / Math.log(length / screenLength) };
}

async function rowOf(parser: Parser): Promise<unknown[]> {
  const found = [];
  for (const shape of await slowestShapes(parser)) found.push(await growthOf(parser, shape));
  const { shape, length, ms, power } = found.reduce((a, b) =>
    b.ms / b.length > a.ms / a.length ? b : a,
  );
  return [JSON.stringify(shape), length / 1024, ms.toFixed(1), power.toFixed(1)];
}

export async function limitsBench(): Promise<void> {
  console.log("Each parser on its slowest input: a start, and a unit repeated");
  const rows = [];
  for (const [name, parser] of Object.entries(parsers))
    rows.push([name, ...(await rowOf(parser).catch((error) => [messageOf(error)]))]);
  console.log(table(["parser", "input", "KiB", "ms", "power of length"], rows));
}
