import { elapsedMs } from "../../schemas/time.ts";
import type { TimelineEntry } from "../../schemas/timeline.ts";
import type { Story } from "../../services/forensics/timeline/timeline.ts";
import { inert } from "../../services/runtime/markdown.ts";
import { plain } from "../cli/output.ts";
import { basisOf, pathOf, whoOf } from "./telling.ts";

/** Text that stays text: no markup, no link, no mention and no end of a table's cell. */
function escaped(text: string): string {
  return inert(plain(text)).replace(/[\\`*[\]<>|~&]|(?<![a-z0-9])_|_(?![a-z0-9])/gi, "\\$&");
}

function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const clock = ({ time }: TimelineEntry) => time.slice(0, 19).replace("T", " ");

function said(entry: TimelineEntry): string {
  const basis = basisOf(entry);
  const links = (entry.links ?? []).map(
    ({ label, url }) =>
      ` [${label}](${url.replace(/[()<>|\\]/g, (found) => `%${found.charCodeAt(0).toString(16)}`)})`,
  );
  return escaped(basis ? `${entry.summary} (${basis})` : entry.summary) + links.join("");
}

function milestones(members: TimelineEntry[]): string[] {
  const writes = members.filter(({ kind }) => kind === "write");
  const status = (value: string) => (entry: TimelineEntry) =>
    entry.write?.field === "status" && entry.write.value === value;
  const [first] = members;
  const found = {
    "First sign": first,
    Opened: writes[0],
    "First plan": writes.find(({ write }) => write?.field === "planned_action"),
    "First action": writes.find(({ write }) => write?.field === "actions_taken"),
    Resolved: writes.findLast(status("resolved")),
  };
  return Object.entries(found).flatMap(([name, entry]) =>
    first && entry
      ? [`| ${name} | ${clock(entry)} | ${duration(elapsedMs(first.time, entry.time))} |`]
      : [],
  );
}

/** What the log can say is filled in. What takes judgement is left as a prompt. */
export function postMortem({ record, workloads, entries, truncated }: Story): string {
  const members = entries.filter(({ context }) => !context);
  const section = (title: string, wanted: (entry: TimelineEntry) => boolean) => {
    const items = entries
      .filter(wanted)
      .map((entry) => `- ${clock(entry)}, ${escaped(whoOf(entry))}: ${said(entry)}`);
    return `## ${title}\n\n${items.join("\n") || "Nothing in the log."}`;
  };
  const names = workloads.map(pathOf).map(escaped);
  const rows = entries.map((entry) => {
    const what = entry.failed ? `**${said(entry)}**` : said(entry);
    const kind = entry.context ? `${entry.kind} (${entry.context})` : entry.kind;
    return `| ${clock(entry)} | ${escaped(whoOf(entry))} | ${kind} | ${what} |`;
  });
  return [
    `# Post-mortem: ${escaped(record)}`,
    "## Summary\n\n_What happened, in two or three sentences._",
    `## Impact\n\nWorkloads: ${names.join(", ") || "none named"}\n\n_Who was affected, and how much._`,
    ["| | UTC | After |", "|---|---|---|", ...milestones(members)].join("\n"),
    section("Changes around it", ({ context }) => context === "merge" || context === "rollout"),
    section("Hypotheses and plans", ({ kind, write }) =>
      kind === "write" ? ["hypotheses", "planned_action"].includes(write?.field ?? "") : false,
    ),
    "## Root cause\n\n_What set it off, and what let it spread._",
    section(
      "What was done",
      ({ kind, write, context, failed }) =>
        !context && !failed && (kind === "pull-request" || write?.field === "actions_taken"),
    ),
    section("Refusals and failures", ({ failed, context }) => failed && !context),
    ["## Timeline\n", "| UTC | Who | Kind | What |", "|---|---|---|---|", ...rows].join("\n"),
    ...(truncated ? ["The timeline goes on; it was cut at its limit."] : []),
    "## Lessons\n\n_What went well, what went badly, and where it was luck._",
    "## Action items\n\n| Action | Owner | Due |\n|---|---|---|\n| | | |",
  ].join("\n\n");
}
