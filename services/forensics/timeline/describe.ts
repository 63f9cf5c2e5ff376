import { agentAnswered, agentStepped } from "../../../schemas/agent.ts";
import { trailRecorded } from "../../../schemas/audit-trail.ts";
import { findingChanged } from "../../../schemas/audits.ts";
import * as chat from "../../../schemas/chat.ts";
import * as cluster from "../../../schemas/cluster.ts";
import * as effects from "../../../schemas/effects.ts";
import type { LoggedEvent } from "../../../schemas/envelope.ts";
import { inputPolled, webhookDelivered } from "../../../schemas/github.ts";
import * as records from "../../../schemas/record-events.ts";
import * as triage from "../../../schemas/triage.ts";
import { forgeChanged, proposalOpened } from "../../../schemas/vcs.ts";
import { githubInputOf } from "../../runtime/github-inputs.ts";
import { agentAnswer, agentStep, answerTo, doneBy, trailLine } from "./calls.ts";
import { at, textAt } from "./data.ts";
import {
  type Describer,
  type Description,
  generic,
  joined,
  movesIn,
  type Text,
} from "./description.ts";

const verbs = new Map([
  ["append", "appended"],
  ["claim", "claimed"],
  ["renew", "renewed"],
  ["release", "released"],
  ["lapse", "lease lapsed on"],
  ["checkpoint", "saved"],
  ["ack", "acknowledged with"],
]);

const written: Describer = (text) => {
  const op = text("op");
  const what = `${verbs.get(op) ?? op} ${text("field")}@${text("version")}`;
  const quiet = op === "renew" || op === "ack";
  return { kind: "write", text: joined(": ", what, text("value")), quiet };
};

const refused: Describer = (text, { data, outcome }) => {
  const why = movesIn(at(data, "refusal")) || text("refusal", "message");
  const what = `${text("op")} ${text("field")} refused, ${outcome}`;
  return { kind: "refusal", text: joined(": ", what, why) };
};

const clusterEvent: Describer = (text) => {
  const times = Number(text("count")) > 1 && `(×${text("count")})`;
  const object = `${text("object", "kind")}/${text("object", "name")}`;
  const what = joined(" ", text("reason"), object, times);
  return { kind: "cluster", text: joined(": ", what, text("message")) };
};

/** In the same words whether a webhook or a poll brought it. */
const fromGithub: Describer = (text, event) => {
  const input = event.data ? githubInputOf(event) : undefined;
  if (!input) return otherWebhook(text, event);
  const part: Text = (...path) => textAt(input, ...path);
  const thread = `${part("repository")}#${part("number")}`;
  if (input.kind === "comment") {
    const said = `commented on ${thread}: ${part("comment", "body")}`;
    const kind = input.on === "issue" ? "github" : "pull-request";
    return { kind, text: said, url: part("comment", "url") };
  }
  const name = input.kind === "issue" ? "issue" : "proposal";
  return {
    kind: name === "issue" ? "github" : "pull-request",
    text: `${thread} is ${part(name, "state")}: ${part(name, "title")}`,
    url: part(name, "url"),
  };
};

const otherWebhook: Describer = (text) => {
  const repository = text("payload", "repository", "full_name");
  const branch = text("payload", "ref").replace("refs/heads/", "");
  const what = joined(" ", text("event"), text("payload", "action"), repository, branch);
  const title = text("payload", "head_commit", "message");
  return { kind: "github", text: joined(": ", what, title), url: text("payload", "compare") };
};

const describers: Record<string, Describer> = {
  [records.recordWritten]: written,
  [records.writeRefused]: refused,
  [records.recordArchived]: () => ({ kind: "write", text: "archived" }),
  [cluster.clusterEventSeen]: clusterEvent,
  [cluster.alertReceived]: (text) => ({
    kind: "alert",
    text: joined(
      ": ",
      `${text("name")} ${text("status")}`,
      text("annotations", "summary") || text("annotations", "description"),
    ),
    url: text("url"),
  }),
  [cluster.objectObserved]: (text) => ({
    kind: "cluster",
    text: joined(": ", `seen ${text("state")}`, text("detail")),
  }),
  [triage.triageDecided]: (text) => ({
    kind: "triage",
    text: joined(": ", `${text("decision")} ${text("reason")}`, text("why")),
    quiet: true,
  }),
  [triage.incidentOpened]: (text) => ({
    kind: "triage",
    text: `opened the incident as ${text("severity")}: ${text("text")}`,
  }),
  // The write that follows says the same.
  [triage.incidentNoted]: (text) => ({
    kind: "triage",
    text: `${text("kind")}: ${text("text")}`,
    quiet: true,
  }),
  [triage.incidentEnded]: (text) => ({ kind: "triage", text: `incident ended: ${text("why")}` }),
  [chat.messageReceived]: (text, { id }) => ({
    kind: "chat",
    text: text("text") || "(text not kept)",
    yieldsTo: text("address", "platform") === "system" ? `message ${id}` : undefined,
  }),
  [chat.noticeRaised]: (text, event) => ({
    ...generic(text, event),
    yieldsTo: answerTo(event, text),
  }),
  [chat.replyPlanned]: (text) => ({
    kind: "chat",
    text: `${text("kind")}: ${text("text")}`,
    // Progress, and the echo in chat of a change to the record.
    quiet: text("kind") === "progress" || (text("kind") === "notice" && !text("task")),
  }),
  [chat.taskSubmitted]: (text, { causationid }) => ({
    kind: "task",
    text: `task started for ${text("identity")}: ${text("message", "text")}`,
    tells: [`message ${causationid}`],
  }),
  [chat.taskEnded]: (text, event) => {
    // Elsewhere a reply follows, with the same words.
    const unanswered = ["a2a", "github", "system"].includes(text("platform"));
    return {
      kind: "task",
      text: joined(": ", `task ${text("state")}`, unanswered && text("text")),
      tells: [answerTo(event, text)],
    };
  },
  [effects.effectFailed]: (text) => ({
    kind: "effect",
    text: `attempt ${text("attempt")} failed${text("retry_at") ? "" : ", for good"}: ${text("reason")}`,
  }),
  [webhookDelivered]: fromGithub,
  [inputPolled]: fromGithub,
  [trailRecorded]: trailLine,
  [agentStepped]: agentStep,
  [agentAnswered]: agentAnswer,
  [findingChanged]: (text) => {
    const what = joined(" ", text("finding", "severity"), "finding", text("finding", "standing"));
    return { kind: "finding", text: joined(": ", what, text("finding", "title")) };
  },
  [proposalOpened]: (text, event) => ({
    kind: "pull-request",
    text: `opened ${text("repository")}#${text("proposal", "number")}: ${text("proposal", "title")}`,
    url: text("proposal", "url"),
    tells: [doneBy(event, "proposal-create")],
  }),
  [forgeChanged]: (text, event) => ({
    kind: "github",
    text: joined(
      " ",
      text("verb"),
      joined("#", text("repository"), text("number")),
      text("branch"),
    ),
    url: text("url"),
    tells: [doneBy(event, text("verb"))],
  }),
};

export function describe(event: LoggedEvent, cause?: LoggedEvent): Description {
  const describer = Object.hasOwn(describers, event.type) ? describers[event.type] : undefined;
  return (describer ?? generic)((...path) => textAt(event.data, ...path), event, cause);
}
