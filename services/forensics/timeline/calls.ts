import { trailRecorded } from "../../../schemas/audit-trail.ts";
import type { LoggedEvent } from "../../../schemas/envelope.ts";
import { listAt, textAt } from "./data.ts";
import { type Describer, generic, joined, type Text } from "./description.ts";

// One call can be logged by the agent, by MCP and by the broker, and by each as it starts and as
// it ends. The ending that is nearest to the work tells it, and the others give way to that.

/** An outside agent's record has a status, and no outcome. */
const failures = new Set(["blocked", "rejected", "failed", "abandoned", "busy"]);

/** Names something that an actor did within one task. */
export function doneBy({ actor, correlationid }: LoggedEvent, ...what: unknown[]): string {
  return JSON.stringify([actor, correlationid, ...what]);
}

export function answerTo({ correlationid }: LoggedEvent, text: Text): string {
  return JSON.stringify([correlationid, text("text").trim()]);
}

function callOf({ actor }: LoggedEvent, start: string | undefined, text: Text): string {
  return JSON.stringify([actor, start, text("request_id")]);
}

function wording(text: Text, args: string, failed: boolean) {
  const name = joined(" ", text("tool") || text("event_type"), text("subcommand"));
  const exit = Number(text("exit_code")) !== 0 && `with exit code ${text("exit_code")}`;
  const message = (text("message") !== name && text("message")) || text("rule");
  const result = text("result");
  const [first, second] = failed || !args ? [result, args] : [args, result];
  return {
    text: joined(": ", joined(" ", name, text("status"), exit), message, first),
    more: second,
    failed: failed || Boolean(exit),
  };
}

export const trailLine: Describer = (text, event, cause) => {
  const { id, subject, outcome, causationid } = event;
  const [tool, status] = [text("tool"), text("status")];
  // Chat turns repeat what tasks say.
  if (subject.startsWith("audit.gateway.")) {
    return { kind: "tool", ...wording(text, "", false), quiet: true };
  }
  const starts = status === "started";
  const start = !starts && cause?.type === trailRecorded && cause.actor === event.actor && cause;
  const args = text("args") || (start ? textAt(start.data, "args") : "");
  const line = { kind: "tool", ...wording(text, args, failures.has(status)) } as const;
  const wraps = subject === "audit.mcp" && tool === "run_command";
  if (starts) return { ...line, quiet: wraps, yieldsTo: callOf(event, id, text) };
  const isBroker = subject === "audit.broker";
  const tells = [
    callOf(event, causationid, text),
    doneBy(event, isBroker && tool !== "vcs" ? "command" : tool, outcome),
  ];
  if (wraps) return { ...line, tells, quiet: true, yieldsTo: doneBy(event, "command", outcome) };
  const changed = isBroker && tool === "vcs" && status === "completed";
  return { ...line, tells, yieldsTo: changed ? doneBy(event, text("subcommand")) : undefined };
};

/** Its calls have lines of their own, and its last words are the task's result. */
export const agentStep: Describer = (text, event) => {
  const calls = listAt(event.data, "calls").map((call) => textAt(call, "name"));
  const said = text("text").trim();
  return {
    kind: "task",
    text: said || (calls.length > 0 ? `calls ${calls.join(", ")}` : "thinks"),
    quiet: !said,
    yieldsTo: calls.length === 0 ? answerTo(event, text) : undefined,
  };
};

/** A call that the agent itself would not make has no other record. */
export const agentAnswer: Describer = (text, event) => ({
  ...generic(text, event),
  yieldsTo: doneBy(event, text("name"), event.outcome),
});
