import { isDeepStrictEqual } from "node:util";
import { percentile } from "../bench/load.ts";
import type { Violation } from "./history.ts";

/** Every one of `wanted` is in `found`, and nothing is there twice. */
export function checkOnce(rule: string, wanted: string[], found: string[]): Violation[] {
  const copies = Map.groupBy(found, (id) => id);
  const lost = wanted.filter((id) => !copies.has(id)).map((id) => `${id} is missing`);
  const repeated = [...copies].flatMap(([id, { length }]) =>
    length > 1 ? [`${id} is there ${length} times`] : [],
  );
  return [...lost, ...repeated].map((detail) => ({ rule, detail }));
}

export function checkSame(rule: string, wanted: unknown[], found: unknown[]): Violation[] {
  for (let at = 0; at < Math.max(wanted.length, found.length); at++) {
    if (isDeepStrictEqual(wanted[at], found[at])) continue;
    const [one, other] = [wanted[at], found[at]].map((row) => JSON.stringify(row) ?? "nothing");
    return [{ rule, detail: `row ${at} is ${other}, not ${one}` }];
  }
  return [];
}

/** How much each figure may grow: what the run's own tasks and keys take, and the usual noise. */
const allowedGrowth = {
  "live MiB": 16,
  "resident MiB": 128,
  descriptors: 16,
  consumers: 32,
  "NATS connections": 2,
  "Postgres connections": 6,
};

export interface Sample {
  figure: keyof typeof allowedGrowth;
  of: string;
  value: number;
}

/** The medians of the second and last quarters. The first is left out, as warming up. */
export function trendsOf(samples: Sample[]) {
  return [...Map.groupBy(samples, ({ figure, of }) => `${figure} of ${of}`)].map(([name, own]) => {
    const values = own.map(({ value }) => value);
    const quarter = (n: number) =>
      values.slice(Math.floor((n * values.length) / 4), Math.ceil(((n + 1) * values.length) / 4));
    const allowed = own[0] ? allowedGrowth[own[0].figure] : 0;
    return { name, early: percentile(quarter(1), 0.5), late: percentile(quarter(3), 0.5), allowed };
  });
}

export function checkFlat(samples: Sample[]): Violation[] {
  return trendsOf(samples)
    .filter(({ early, late, allowed }) => late - early > allowed)
    .map(({ name, early, late }) => ({ rule: "flat", detail: `${name}: ${early} to ${late}` }));
}
