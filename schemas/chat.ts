import { z } from "zod";
import type { Fact, Position } from "./envelope.ts";
import { type Confinement, Grant, KeyName } from "./keys.ts";
import type { Layout, Reaction } from "./structured.ts";
import { Duration, durationMs } from "./time.ts";

const chatPlatforms = ["slack", "googlechat", "discord"] as const;
export type ChatPlatform = (typeof chatPlatforms)[number];
/** `github` is a comment or an issue; `system` is a task that nobody asked for. */
export type Platform = ChatPlatform | "console" | "a2a" | "github" | "system";

/** Nobody there can steer a task or answer it, and the service that asked delivers the answer. */
export function isUnattended(platform: Platform): boolean {
  return platform === "github" || platform === "system";
}

export const maxMessageLength = 16 * 1024;
export const maxResultLength = 128 * 1024;

const span = (usual: string) => Duration.transform(durationMs).prefault(usual);
const Id = z.string("expected text; put a long number in quotes").min(1).max(320);

/** Once parsed, durations are milliseconds. */
export const GatewayConfig = z.strictObject({
  /** Who may chat, by the NAME of their identity `user:NAME`. */
  users: z
    .record(
      z.string().regex(/^[\w.@+-]{1,200}$/, "expected letters, digits or . _ @ + -"),
      z.strictObject({
        slack: Id.optional(),
        googlechat: Id.optional(),
        discord: Id.optional(),
        grants: z.array(Grant).default([]),
      }),
    )
    .superRefine((users, context) => {
      const owners = new Map<string, string>();
      for (const [name, user] of Object.entries(users)) {
        for (const platform of chatPlatforms.filter((platform) => user[platform])) {
          const key = `${platform} ${user[platform]?.toLowerCase()}`;
          const message = `is also given for ${owners.get(key)}`;
          if (owners.has(key))
            context.addIssue({ code: "custom", path: [name, platform], message });
          owners.set(key, name);
        }
      }
    })
    .default({}),
  incidents: z.strictObject({ platform: z.enum(chatPlatforms), channel: Id }).optional(),
  executor: z
    .union(
      [z.strictObject({ url: z.url({ protocol: /^https?$/ }) }), z.strictObject({ bus: KeyName })],
      "expected {url: URL} or {bus: NAME}",
    )
    .optional(),
  maxInFlight: z.int().min(1).max(10_000).default(10),
  firstEventGrace: span("10m"),
  deadline: span("30m"),
  answerWithin: span("24h"),
  lease: span("15s"),
  progressEvery: span("15s"),
});
export type GatewayConfig = z.output<typeof GatewayConfig>;

/** Where replies go. */
export interface Address {
  platform: Platform;
  channel: string;
  /** Absent in a direct message, and for a thread that is still to be started. */
  thread?: string;
}

export const messageReceived = "fleetlog.chat.message.v1";
/** Any service may log one on DECISIONS, with `{text}`, to have it posted in the channel. */
export const noticeRaised = "fleetlog.notice.v1";
export const executorReported = "fleetlog.executor.reported.v1";

export interface ChatMessage {
  conversation: string;
  address: Address;
  /** The platform's id of the message, to put reactions on. */
  ref?: string;
  text: string;
  grants: Grant[];
  /** The sender is not on the list. The actor is then a pseudonym, and the text is not kept. */
  stranger?: true;
  /** For a task that a service asks for: what it is about, and what it is confined to. */
  record?: string;
  pullRequest?: Confinement;
  /** A2A says which task it means, where chat means the conversation's current one. */
  a2a?: { context: string; task?: string; cancel?: true };
}

const terminalStates = ["completed", "failed", "canceled", "rejected"] as const;
export type TerminalState = (typeof terminalStates)[number];
export type TaskState = "submitted" | "working" | "input-required" | TerminalState;
export type Source = "executor" | "supervisor" | "gateway-never-started";

export function isTerminal(state: TaskState): state is TerminalState {
  return (terminalStates as readonly string[]).includes(state);
}

export const Report = z.object({
  task: z.string(),
  /** Which start of the task this is about. Reports of an earlier one are dropped. */
  run: z.int(),
  state: z.enum(["working", "input-required", ...terminalStates]),
  text: z.string().optional(),
  structured: z.unknown().optional(),
  /** How many of the task's messages the executor has taken in. */
  heard: z.int().optional(),
  /** The executor's own note of where it is, which it gets back if it has to start again. */
  resume: z.string().max(1000).optional(),
});
export type Report = z.infer<typeof Report>;

export interface TaskMessage {
  id: string;
  from: "user" | "agent";
  text: string;
}

export function fromUser({ messages }: { messages: readonly TaskMessage[] }): TaskMessage[] {
  return messages.filter(({ from }) => from === "user");
}

/** A task as its executor is given it. */
export interface Assignment {
  id: string;
  run: number;
  context: string;
  /** Who asked, and with what rights. */
  identity: string;
  grants: Grant[];
  /** The incident whose thread it was asked in. */
  record?: string;
  /** `system` when nobody asked. */
  platform: Platform;
  /** The pull request that it is confined to. */
  pullRequest?: Confinement;
  traceparent?: string;
  messages: TaskMessage[];
  resume?: string;
}

/** What a waiting executor is told: the messages that it has not had, or to stop. */
export interface News {
  messages: TaskMessage[];
  ended: boolean;
}

export const chatAdvanced = "fleetlog.chat.advanced.v1";
export const messageHandled = "fleetlog.chat.handled.v1";
export const sessionOpened = "fleetlog.session.opened.v1";
export const threadStarted = "fleetlog.session.threaded.v1";
export const taskSubmitted = "fleetlog.task.submitted.v1";
export const taskChanged = "fleetlog.task.changed.v1";
export const taskEnded = "fleetlog.task.ended.v1";
export const executorPaused = "fleetlog.executor.paused.v1";
export const executorResumed = "fleetlog.executor.resumed.v1";
export const replyPlanned = "fleetlog.chat.reply.v1";
export const reactionPlanned = "fleetlog.chat.reaction.v1";

export interface Submission {
  task: string;
  conversation: string;
  context: string;
  platform: Platform;
  identity: string;
  grants: Grant[];
  executor: string;
  ref?: string;
  pullRequest?: Confinement;
  message: TaskMessage;
}

/** Each property that is there replaces the task's; `message` is added to its messages. */
export interface TaskChange {
  task: string;
  state?: "submitted" | "working" | "input-required";
  message?: TaskMessage;
  run?: number;
  poll?: string;
  resumable?: boolean;
  leaseUntil?: string;
  resume?: string;
  /** Progress that has not been shown yet, or empty. */
  unsaid?: string;
  status?: string;
}

export interface Reply {
  conversation: string;
  platform: Platform;
  task?: string;
  kind: "answer" | "question" | "progress" | "notice";
  text: string;
  layout?: Layout;
  /** It came with a structure that broke a rule. */
  invalid?: true;
}

export type GatewayFact =
  | Fact<typeof chatAdvanced, { log_id: string; through: Position }>
  | Fact<typeof messageHandled, { key: string; task?: string; as: string }>
  | Fact<typeof sessionOpened, { conversation: string; address: Address }>
  | Fact<typeof threadStarted, { conversation: string; thread: string; alias: string }>
  | Fact<typeof taskSubmitted, Submission>
  | Fact<typeof taskChanged, TaskChange>
  | Fact<
      typeof taskEnded,
      {
        task: string;
        platform: Platform;
        state: TerminalState;
        source: Source;
        text: string;
        layout?: Layout;
      }
    >
  | Fact<typeof noticeRaised, { text: string }>
  | Fact<typeof executorPaused | typeof executorResumed, { why?: string }>
  | Fact<typeof replyPlanned, Reply>
  | Fact<
      typeof reactionPlanned,
      {
        conversation: string;
        platform: Platform;
        task: string;
        ref: string;
        from: Reaction;
        to: Reaction;
      }
    >;

export const ConsoleMessage = z.strictObject({
  id: z.string().min(1).max(100),
  text: z.string().trim().min(1).max(maxMessageLength),
});

export const ConsoleReplies = z.object({
  replies: z.array(z.object({ number: z.int(), kind: z.string(), text: z.string() })),
  /** The number of the conversation's last reply. */
  last: z.int(),
  /** Its latest task. */
  task: z.object({ id: z.string(), state: z.string() }).nullable(),
});
export type ConsoleReplies = z.infer<typeof ConsoleReplies>;

/** Whether a fact is a message that was taken, or a session that one opened; and where. */
export function countedAs(
  fact: GatewayFact,
): { kind: "message" | "session"; platform: string } | undefined {
  if (fact.type !== sessionOpened && fact.type !== messageHandled) return undefined;
  // A message's id starts with its platform. Triage counts the sessions of incidents itself.
  const platform = /^(slack|googlechat|discord|console|a2a)\//.exec(fact.causationid ?? "")?.[1];
  if (!platform) return undefined;
  if (fact.type === messageHandled) return { kind: "message", platform };
  return fact.data.conversation.startsWith("hmac:") ? undefined : { kind: "session", platform };
}
