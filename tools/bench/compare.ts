import { describe, drive, type Measured, medianOf } from "./load.ts";
import type { Subject } from "./subject.ts";

const seconds = 3;

export type Workers = (() => Promise<unknown>)[];

/** Everyone takes turns. The first round warms up, and the rest give medians. */
export async function compare(
  title: string,
  subject: Pick<Subject, "settle">,
  ours: Workers,
  peers: Record<string, Workers>,
  rounds = 5,
) {
  const runs = new Map(["fleetlog", ...Object.keys(peers)].map((name) => [name, [] as Measured[]]));
  let lagSeconds = 0;
  for (let round = 0; round <= rounds; round++) {
    for (const [name, measured] of runs) {
      measured.push(await drive(peers[name] ?? ours, { seconds }));
      lagSeconds = Math.max(lagSeconds, await subject.settle());
    }
  }
  console.log(title);
  const own = medianOf(runs.get("fleetlog")?.slice(1) ?? []);
  for (const [name, measured] of runs) {
    const median = medianOf(measured.slice(1));
    const remark = peers[name]
      ? `fleetlog is ${(own.perSecond / median.perSecond).toFixed(2)}x`
      : `SQL caught up within ${lagSeconds.toFixed(1)} s`;
    console.log(`  ${name.padEnd(31)} ${describe(median)}; ${remark}`);
  }
}
