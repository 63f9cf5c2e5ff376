import { checksOver, fields, neighbours } from "./check.ts";
import type { Item } from "./objects.ts";
import { isKeptRunning } from "./scope.ts";
import { derived, type View } from "./view.ts";

const dayMs = 24 * 60 * 60 * 1000;

const jobsByOwner = derived((view) => {
  const byOwner = new Map<string | undefined, Item<"jobs">[]>();
  for (const job of view.all("jobs"))
    for (const { uid } of job.metadata.ownerReferences) byOwner.getOrInsert(uid, []).push(job);
  return byOwner;
});

function jobsOf({ metadata }: Item<"cronjobs">, view: View): Item<"jobs">[] {
  return jobsByOwner(view).get(metadata.uid) ?? [];
}

function endOf({ status }: Item<"jobs">) {
  return status.conditions.find(
    ({ type, status }) => status === "True" && (type === "Complete" || type === "Failed"),
  );
}

const cronJobCheck = checksOver(["cronjobs", "jobs"], (view) =>
  view.all("cronjobs").filter(isKeptRunning),
);

const scheduleNeverSucceeds = cronJobCheck({
  title: "keeps failing",
  impact: "Its work, such as a backup, has not been done for a day or more.",
  action: "Read the last Job's logs and fix the cause, or suspend the CronJob.",
  rationale: "Kubernetes starts it again and again, and tells nobody.",
  risk: "The first run that works may have a backlog to get through.",
  proof: (cronJob) => fields(cronJob, "status.lastScheduleTime", "status.lastSuccessfulTime"),
  judge(cronJob, view) {
    const { lastScheduleTime, lastSuccessfulTime } = cronJob.status ?? {};
    const since = lastSuccessfulTime ?? cronJob.metadata.creationTimestamp;
    if (cronJob.spec.suspend || !lastScheduleTime || !since) return;
    const ends = jobsOf(cronJob, view).flatMap((job) => endOf(job) ?? []);
    if (ends.length === 0 || ends.some(({ type }) => type === "Complete")) return;
    if (Date.parse(lastScheduleTime) - Date.parse(since) < dayMs) return;
    return { severity: "major", excerpt: `every finished Job failed; no success since ${since}` };
  },
});

const cronJobRunsOverlap = cronJobCheck({
  title: "starts a run before the last has ended",
  impact: "Runs pile up and work on the same data at once.",
  action: "Set concurrencyPolicy: Forbid, or run it less often.",
  rationale: "A run takes longer than the time between two.",
  risk: "With Forbid, a run is skipped while another goes on.",
  proof: neighbours(
    "jobs",
    "metadata.creationTimestamp",
    "status.startTime",
    "status.completionTime",
  ),
  judge(cronJob, view) {
    const jobs = jobsOf(cronJob, view);
    if (cronJob.spec.concurrencyPolicy !== "Allow" || jobs.length < 3) return;
    const created = jobs.map(({ metadata }) => Date.parse(metadata.creationTimestamp ?? ""));
    created.sort((a, b) => a - b);
    const widestGapMs = created.reduce(
      (widest, at, index) => Math.max(widest, at - (created[index - 1] ?? at)),
      0,
    );
    const outlasts = (job: Item<"jobs">) => {
      // One that still runs has lasted at least until the newest was made.
      const endMs = Date.parse(endOf(job)?.lastTransitionTime ?? "") || (created.at(-1) ?? 0);
      return endMs - Date.parse(job.status.startTime ?? "") >= widestGapMs;
    };
    if (!jobs.some(outlasts)) return;
    const excerpt = "concurrencyPolicy Allow, and a Job outlasted the widest gap between two";
    return { severity: "major", excerpt };
  },
});

export const cronJobChecks = {
  "schedule-never-succeeds": scheduleNeverSucceeds,
  "cronjob-runs-overlap": cronJobRunsOverlap,
};
