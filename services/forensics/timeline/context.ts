import { clusterEventSeen } from "../../../schemas/cluster.ts";
import type { LoggedEvent } from "../../../schemas/envelope.ts";
import { recordArchived, recordWritten } from "../../../schemas/record-events.ts";
import { after } from "../../../schemas/time.ts";
import type { TimelineEntry, Workload } from "../../../schemas/timeline.ts";
import { triageDecided } from "../../../schemas/triage.ts";
import { at, listAt, textAt } from "./data.ts";
import type { EventStore } from "./store.ts";

// What happened around an incident without being part of it.

const maxWorkloads = 20;
/** On each side of the incident's start, those nearest to it. */
const maxNearby = 2000;
const maxMerges = 500;
const maxFilesNamed = 5;

const rolloutReasons =
  /^(ScalingReplicaSet|DeploymentRollback\w*|Successful(Create|Delete|Rescale))$/;

export interface Context {
  event: LoggedEvent;
  context: NonNullable<TimelineEntry["context"]>;
  /** To be said after its summary. */
  remark?: string;
}

function valueSet({ type, data }: LoggedEvent, field: string): unknown {
  return type === recordWritten && at(data, "field") === field ? at(data, "value") : undefined;
}

/** Those that its events name; and the record's `affected_service`, wherever that runs. */
export function workloadsOf(members: LoggedEvent[]): Workload[] {
  const found = new Map<string, Workload>();
  for (const { cluster, namespace, workload } of members) {
    if (workload)
      found.set(`${cluster} ${namespace} ${workload}`, { cluster, namespace, workload });
  }
  const placed = new Set(Array.from(found.values(), ({ workload }) => workload));
  for (const event of members) {
    const workload = valueSet(event, "affected_service");
    if (typeof workload === "string" && workload && !placed.has(workload)) {
      found.set(workload, { workload });
    }
  }
  return [...found.values()].slice(0, maxWorkloads);
}

/** Undefined while it is open. */
function endOf(own: LoggedEvent[]): string | undefined {
  const last = own.findLast((event) => valueSet(event, "status") !== undefined);
  const closing =
    last && valueSet(last, "status") === "resolved"
      ? last
      : own.find(({ type }) => type === recordArchived);
  return closing && after(closing.time, 1);
}

/** `own` are the record's events, in order. */
export async function contextOf(
  store: EventStore,
  own: LoggedEvent[],
  workloads: Workload[],
  beforeMs: number,
): Promise<Context[]> {
  const start = own[0]?.time;
  if (!start || beforeMs === 0 || workloads.length === 0) return [];
  const values = [...new Set(workloads.map(({ workload }) => workload))];
  const sides = [
    { since: after(start, -beforeMs), until: start, latest: true },
    { since: start, until: endOf(own) },
  ];
  const [nearby = [], merges = []] = await Promise.all(
    [
      { by: "workload", values, limit: maxNearby } as const,
      { by: "merge", limit: maxMerges } as const,
    ].map(async (selection) =>
      (await Promise.all(sides.map((side) => store({ ...selection, ...side })))).flat(),
    ),
  );
  const same = nearby.filter((event) => workloads.some((one) => isOn(one, event)));
  return [...labelled(same, start), ...touching(merges, values)];
}

function isOn(wanted: Workload, event: LoggedEvent): boolean {
  const fits = (name: keyof Workload) =>
    !wanted[name] || !event[name] || wanted[name] === event[name];
  return fits("workload") && fits("namespace") && fits("cluster");
}

function labelled(events: LoggedEvent[], start: string): Context[] {
  const decisions = new Map(
    events.filter(({ type }) => type === triageDecided).map((one) => [one.causationid, one]),
  );
  return events.map((event): Context => {
    const decided = decisions.get(event.id);
    const isClusterEvent = event.type === clusterEventSeen;
    if (isClusterEvent && rolloutReasons.test(textAt(event.data, "reason"))) {
      return { event, context: "rollout" };
    }
    if (decided?.record) return { event, context: "nearby", remark: `in ${decided.record}` };
    if (decided) return { event, context: "filtered", remark: textAt(decided.data, "why") };
    // Triage logs no decision for a reason that it does not look at.
    return { event, context: isClusterEvent && event.time < start ? "filtered" : "nearby" };
  });
}

/** Of a merged pull request, or of a push to a repository's default branch. */
function filesOf({ data }: LoggedEvent): unknown[] {
  const push = at(data, "payload");
  if (!push) {
    return listAt(data, "files").flatMap((file) => [at(file, "path"), at(file, "previous_path")]);
  }
  if (at(push, "ref") !== `refs/heads/${textAt(push, "repository", "default_branch")}`) return [];
  return listAt(push, "commits").flatMap((commit) =>
    ["added", "modified", "removed"].flatMap((change) => listAt(commit, change)),
  );
}

/** A file is a workload's if its name, or a folder's, has the workload's name as whole words. */
function touching(merges: LoggedEvent[], workloads: string[]): Context[] {
  const words = (text: string) => `-${text.replaceAll("/", "--").replace(/[._]/g, "-")}-`;
  return merges.flatMap((event): Context[] => {
    const files = [...new Set(filesOf(event))].filter(
      (file) =>
        typeof file === "string" && workloads.some((name) => words(file).includes(words(name))),
    );
    const remark = `touched ${files.slice(0, maxFilesNamed).join(", ")}`;
    return files.length > 0 ? [{ event, context: "merge", remark }] : [];
  });
}
