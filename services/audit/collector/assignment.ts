import type { AuditStream } from "../../../schemas/audit-streams.ts";
import type { Run } from "../../../schemas/audits.ts";
import type { ChatMessage } from "../../../schemas/chat.ts";
import type { Slot } from "./schedule.ts";

export function messageIdOf({ audit, slot }: Slot): string {
  return `audit:${audit}:${slot}`;
}

/** The task that gives a run to an executor. */
export function assignmentOf(stream: AuditStream, run: Run): ChatMessage {
  const { id, name, checks, instructions } = stream;
  const text = [
    `Carry out the ${name} (audit ${id}). Its run ${run.run} has been started for you, and ` +
      `lapses at ${run.expires_at}.`,
    `Make each of these checks on every cluster, with read-only commands: ${checks.join(", ")}.`,
    "The audit_collect tool prints the findings of any that are built in. If it does, build on " +
      "its document and keep its names for the clusters.",
    "Then hand in one findings document with the audit_finish tool. Give every check that you " +
      "ran with its command, and say which clusters and checks you could not cover and why. " +
      "Do not open issues or pull requests yourself.",
    run.repository && `Write any manifest fix against ${run.repository} at ${run.commit}.`,
    instructions,
  ];
  return {
    conversation: `audit:${id}`,
    address: { platform: "system", channel: `audit:${id}` },
    text: text.filter(Boolean).join("\n\n"),
    grants: ["audits", "exec"],
  };
}
