import { acceptedIn } from "./record-rules.ts";
import { decided, wasUnderWay } from "./rules.ts";
import type { Run } from "./simulate.ts";

/** How often each fault struck, and each case that a rule is about came up. */
export function tallyOf(run: Run): Record<string, number> {
  const errors = run.requests.flatMap(({ answers }) => answers.map(({ error }) => error));
  const answered = (code: string) => errors.filter((error) => error === code).length;
  const accepted = acceptedIn(run);
  const leases = decided(run, "effect.leased").length;
  const outcomes = decided(run, "effect.succeeded").length + decided(run, "effect.failed").length;
  const twice = ({ key }) => run.shown.filter((post) => post.key === key).length > 1;
  return {
    ...run.counts,
    event: Object.values(run.log).flat().length,
    "accepted write": accepted.filter(({ data }) => data.op !== "lapse").length,
    "stale premise": answered("STALE_PREMISE"),
    "unknown outcome": answered("OUTCOME_UNKNOWN"),
    "write refused for clock skew": answered("CLOCK_SKEW"),
    "archived record": run.log.records.filter(({ type }) => type.includes("archived")).length,
    "expired record lease": accepted.filter(({ data }) => data.op === "lapse").length,
    "expired task lease": decided(run, "task.changed").filter(
      ({ data }) => data.state === "submitted",
    ).length,
    "expired effect lease": leases - outcomes,
    task: decided(run, "task.ended").length,
    post: run.shown.length,
    "post repeated by a frozen replica": run.shown.filter(
      (post) => wasUnderWay(post) && twice(post),
    ).length,
  };
}
