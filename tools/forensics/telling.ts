import type { Step, TimelineEntry, Why, Workload } from "../../schemas/timeline.ts";
import type { Story } from "../../services/forensics/timeline/timeline.ts";
import { aligned, clipped, plain } from "../cli/output.ts";

// Timelines and causes, for a terminal.

const maxActorLength = 32;

export function whoOf({ actor, on_behalf_of }: TimelineEntry): string {
  const forPerson = on_behalf_of && on_behalf_of !== actor && !on_behalf_of.startsWith("fleetlog:");
  return forPerson ? `${actor} for ${on_behalf_of}` : actor;
}

export function pathOf({ cluster, namespace, workload }: Workload): string {
  return [cluster, namespace, workload].filter(Boolean).join("/");
}

export function basisOf({ premises = [] }: TimelineEntry): string {
  return premises.length > 0 ? `based on ${premises.map(({ text }) => text).join(", ")}` : "";
}

function sayingOf(entry: TimelineEntry): string {
  const basis = basisOf(entry);
  return plain(basis ? `${entry.summary}  [${basis}]` : entry.summary);
}

const placeOf = ({ stream, position }: TimelineEntry) => `${stream}:${position}`;

export function timelineText({ record, workloads, entries }: Story): string {
  const lines = [plain([record, ...workloads.map(pathOf)].join("  "))];
  const rows = aligned(
    entries.map((entry) => [
      `${entry.failed ? "!" : entry.context ? "~" : " "} ${entry.time.slice(11, 23)}`,
      placeOf(entry),
      entry.context === "nearby" ? entry.kind : (entry.context ?? entry.kind),
      clipped(whoOf(entry), maxActorLength),
    ]),
  );
  for (const [index, entry] of entries.entries()) {
    const day = entry.time.slice(0, 10);
    if (!entries[index - 1]?.time.startsWith(day)) lines.push("", `${day} UTC`);
    lines.push(`${rows[index]}  ${sayingOf(entry)}`);
  }
  if (entries.length === 0) return `${lines[0]}\n\nNothing passes these filters.`;
  const legend = [
    entries.some(({ failed }) => failed) && "! refused or failed",
    entries.some(({ context }) => context) && "~ not part of it, but on the same workload",
    "fleetlog why STREAM:POSITION explains any line",
  ];
  return [...lines, "", legend.filter(Boolean).join("; ")].join("\n");
}

const backWords: Record<Step["relation"], string> = {
  premise: "based on",
  evidence: "evidence",
  moved: "overtaken by",
  cause: "caused by",
  task: "for the task",
};

const forthWords: Record<Step["relation"], string> = {
  premise: "premise of",
  evidence: "evidence for",
  moved: "overtook",
  cause: "led to",
  task: "in this task",
};

export function whyText({ entry, causes, effects, people, truncated }: Why): string {
  const line = (one: TimelineEntry) =>
    `${plain(whoOf(one))}  ${plain(one.summary)}  (${placeOf(one)}, ${one.time})`;
  const tree = (title: string, steps: Step[], words: typeof backWords) => [
    `\n${title}`,
    ...steps.map(
      (step) => `${"  ".repeat(step.depth)}${words[step.relation]}: ${line(step.entry)}`,
    ),
    ...(steps.length === 0 ? ["  nothing that the log shows"] : []),
  ];
  return [
    line(entry),
    ...(entry.links ?? []).map(({ label, url }) => `  ${label}: ${plain(url)}`),
    ...tree("What led to it", causes, backWords),
    ...tree("What followed", effects, forthWords),
    ...(people.length > 0 ? [`\nPeople behind it: ${plain(people.join(", "))}`] : []),
    ...(truncated ? ["\nThere is more; raise --limit, or ask about one of these."] : []),
  ].join("\n");
}
