import { randomBytes } from "node:crypto";

export interface Measured {
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
}

export function percentile(values: number[], share: number): number {
  return Float64Array.from(values).sort()[Math.floor((values.length - 1) * share)] ?? Number.NaN;
}

/** Each worker repeats its operation, one at a time, until the time or the count is used up. */
export async function drive(
  workers: (() => Promise<unknown>)[],
  { seconds = 600, count = Number.POSITIVE_INFINITY, until = (): boolean => false },
): Promise<Measured> {
  const latencies: number[] = [];
  const startMs = performance.now();
  let left = count;
  await Promise.all(
    workers.map(async (operation) => {
      for (
        let atMs = performance.now();
        atMs - startMs < seconds * 1000 && left-- > 0 && !until();
      ) {
        await operation();
        const doneMs = performance.now();
        latencies.push(doneMs - atMs);
        atMs = doneMs;
      }
    }),
  );
  const perSecond = (latencies.length * 1000) / (performance.now() - startMs);
  return { perSecond, p50Ms: percentile(latencies, 0.5), p99Ms: percentile(latencies, 0.99) };
}

export function medianOf(runs: Measured[]): Measured {
  const median = (key: keyof Measured) =>
    percentile(
      runs.map((run) => run[key]),
      0.5,
    );
  return { perSecond: median("perSecond"), p50Ms: median("p50Ms"), p99Ms: median("p99Ms") };
}

export function describe({ perSecond, p50Ms, p99Ms }: Measured): string {
  const rate = Math.round(perSecond).toLocaleString("en");
  return `${rate}/s, p50 ${p50Ms.toFixed(2)} ms, p99 ${p99Ms.toFixed(2)} ms`;
}

const noise = randomBytes(1 << 20).toString("base64url");

/** 200 bytes that do not compress. */
export function value(): string {
  const at = Math.floor(Math.random() * (noise.length - 200));
  return noise.slice(at, at + 200);
}

export function setAt(version: number): string {
  return `{"op":"set","field":"value","value":"${value()}","expected_version":${version}}`;
}

/** Deals records out, so that each writer goes round its own and knows their versions. */
export class Dealer {
  readonly #versions: number[];

  constructor(records: number) {
    this.#versions = new Array(records).fill(0);
  }

  hand(writer: number, writers: number): () => { id: string; version: number } {
    let index = writer;
    return () => {
      const version = this.#versions[index] ?? 0;
      const id = `r${index}`;
      this.#versions[index] = version + 1;
      index = index + writers < this.#versions.length ? index + writers : writer;
      return { id, version };
    };
  }
}
