import type { ManagedRepository } from "../../../schemas/repositories.ts";
import type { Examination } from "../../runtime/doctor.ts";
import type { Forge } from "./index.ts";

/** The console asks every few seconds. */
const keepMs = { ok: 300_000, failed: 20_000 };
const origin = { actor: "fleetlog:broker" };
const fix =
  "give the App or token write access to the repository's contents, issues and pull requests";

export function examinationsOf(
  managed: ManagedRepository,
  forge: () => Promise<Forge>,
): Examination[] {
  const name = `github ${managed.repository}`;
  const examine = async (signal: AbortSignal, writes: boolean) =>
    (await forge()).examine({ managed, origin, signal }, writes);
  let last: { found: Promise<string>; untilMs: number } | undefined;
  const reads = (signal: AbortSignal) => {
    if (last && performance.now() < last.untilMs) return last.found;
    const kept = { found: examine(signal, false), untilMs: performance.now() + keepMs.ok };
    kept.found.catch(() => {
      kept.untilMs = performance.now() + keepMs.failed;
    });
    last = kept;
    return kept.found;
  };
  return [
    { name, fix, run: reads },
    { name: `${name} writes`, fix, live: true, run: (signal) => examine(signal, true) },
  ];
}
