import { z } from "zod";

/** From best to worst. */
const verdicts = ["ok", "warn", "fail"] as const;
const Verdict = z.enum(verdicts);

export const Check = z.object({
  name: z.string(),
  status: Verdict,
  detail: z.string(),
  fix: z.string().optional().describe("What to do about it, unless it is ok."),
});
export type Check = z.infer<typeof Check>;

export const Diagnosis = z
  .object({
    version: z.string(),
    status: Verdict.describe("The worst of the checks."),
    checks: z.array(Check),
  })
  .meta({ id: "Diagnosis" });
export type Diagnosis = z.infer<typeof Diagnosis>;

/** Several processes find the same things, which are said once. */
export function diagnosisOf(version: string, found: readonly Check[]): Diagnosis {
  const byName = new Map<string, Check>();
  const rank = (check?: Check) => (check ? verdicts.indexOf(check.status) : -1);
  for (const check of found) {
    if (rank(check) > rank(byName.get(check.name))) byName.set(check.name, check);
  }
  const checks = [...byName.values()];
  return { version, status: verdicts[Math.max(0, ...checks.map(rank))] ?? "ok", checks };
}
