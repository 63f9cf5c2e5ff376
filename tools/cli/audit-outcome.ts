import type { Outcome, Publication } from "../../schemas/audits.ts";
import { inert, inertButTabs, note, show } from "./output.ts";
import type { Common } from "./program.ts";

/** On standard error. A publication that will not be tried again fails the command. */
export function notePublication({ publication, problem, actions }: Publication): void {
  const dry = publication === "dry-run";
  for (const action of actions) note(`${dry ? "would" : "done:"} ${action}`);
  if (dry && actions.length === 0) note("would change nothing");
  if (publication === "pending")
    note(`recorded; the writing to GitHub goes on by itself${problem ? ` (${problem})` : ""}`);
  if (publication !== "failed") return;
  note(`recorded, but not published: ${problem}`);
  process.exitCode = 1;
}

export async function printOutcome(outcome: Outcome, options: Common): Promise<void> {
  const { publication, status, title, body, url } = outcome;
  await show(options, outcome, () =>
    publication === "dry-run"
      ? inertButTabs(body)
      : inert([`${status} ${title}`, url].filter(Boolean).join("\n")),
  );
  for (const warning of outcome.warnings) note(`made manual: ${warning}`);
  notePublication(outcome);
}
