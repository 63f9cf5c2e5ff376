import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Assignment } from "../../schemas/chat.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { readText } from "../runtime/documents.ts";
import { packagePath } from "../runtime/package.ts";

const names = ["agent", "changes", "github", "audits", "diagnose", "merged"] as const;
const maxFileBytes = 12 * 1024;

export type Instructions = Record<(typeof names)[number], string>;

export async function readInstructions(folder: string | undefined): Promise<Instructions> {
  const files = names.map((name) => `${name}.md`);
  // A mounted ConfigMap keeps its own bookkeeping in names that start with a dot.
  const given = (folder ? await readdir(folder) : []).filter((file) => !file.startsWith("."));
  const stray = given.find((file) => !files.includes(file));
  if (stray) {
    const message = `FLEETLOG_AGENT_INSTRUCTIONS: ${stray} would replace nothing; the files are ${files.join(", ")}`;
    throw new FleetlogError("NOT_CONFIGURED", message);
  }
  const read = names.map(async (name) => {
    const from =
      folder && given.includes(`${name}.md`) ? folder : packagePath("deploy", "instructions");
    const text = await readText(join(from, `${name}.md`), maxFileBytes);
    return [name, text.replace(/\r\n?/g, "\n").trim()];
  });
  return Object.fromEntries(await Promise.all(read));
}

/** The instructions that bear on a task, and the facts of it that no tool gives. */
export function systemPrompt(
  instructions: Instructions,
  task: Assignment,
  url: string,
  time: string,
): string {
  const { platform, identity, grants, record, pullRequest } = task;
  const facts = [
    `The task began at ${time}.`,
    platform === "system" ? "Nobody asked for it." : `${identity} asked for it.`,
    `Its grants: ${grants.join(", ") || "none"}.`,
    record && `It concerns the record ${record}.`,
    pullRequest &&
      `It is confined to ${pullRequest.repository}#${pullRequest.number}, on the branch ${pullRequest.branch}.`,
    `A record's page is ${url}/console/records/CLASS/ID, with ?event=ID for one event.`,
  ];
  return [
    instructions.agent,
    grants.includes("suggest") && instructions.changes,
    grants.includes("audits") && instructions.audits,
    platform === "github" && instructions.github,
    facts.filter(Boolean).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}
