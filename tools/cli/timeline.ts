import { type Command, Option } from "commander";
import { archiveOf, fileOption } from "../forensics/source.ts";
import { timelineText, whyText } from "../forensics/telling.ts";
import { note, show } from "./output.ts";
import { clientCommand, several, wholeNumber } from "./program.ts";

const kinds =
  "write, refusal, cluster, alert, triage, chat, task, tool, pull-request, github, finding, " +
  "effect or other";

export function timelineCommands(program: Command): void {
  clientCommand(program, "timeline", "show what happened in an incident, and just before it")
    .argument("<class/id>")
    .option("--since <time>", "2027-01-02T15:04:05Z, a UTC date, or an age such as 90m")
    .option("--until <time>", "in the same forms")
    .option("--actor <identity>", "only these; * stands for any text", several)
    .option("--kind <kind>", kinds, several)
    .option("--failures", "only refusals, and commands, tasks and effects that failed")
    .option("--all", "also bookkeeping and repeats")
    .option("--before <duration>", "how far back to look on the same workloads (default: 1h)")
    .option("--limit <entries>", "at most 50000 (default: 20000)", wholeNumber)
    .addOption(new Option("--markdown", "write the skeleton of a post-mortem").conflicts("json"))
    .option(...fileOption)
    .action(async (record, { json, as, file, markdown, ...filter }) => {
      const timeline = await (await archiveOf({ as, file })).timeline(record, filter);
      const tell = markdown
        ? (await import("../forensics/post-mortem.ts")).postMortem
        : timelineText;
      await show({ json }, timeline, tell);
      if (timeline.current === false) note("The read models may be behind the log.");
      if (!timeline.truncated) return;
      note("There is more; raise --limit, or narrow it with the filters.");
      // A script must not take part of an answer for all of it.
      if (filter.limit === undefined) process.exitCode = 3;
    });

  clientCommand(program, "why", "show what led to an event, and what followed from it")
    .argument("<event>", "its id, STREAM:POSITION, or a write as CLASS/ID/FIELD@VERSION")
    .option("--limit <steps>", "each way; at most 2000 (default: 200)", wholeNumber)
    .option(...fileOption)
    .action(async (event, options) =>
      show(options, await (await archiveOf(options)).why({ event, limit: options.limit }), whyText),
    );
}
