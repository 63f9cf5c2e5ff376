import type { Pause } from "../../schemas/brakes.ts";
import type {
  Address,
  Reply,
  Source,
  Submission,
  TaskMessage,
  TaskState,
} from "../../schemas/chat.ts";
import type { Layout, Reaction } from "../../schemas/structured.ts";
import { elapsedMs } from "../../schemas/time.ts";
import type { FeedCursor, Table } from "../../streams/index.ts";

const dayMs = 86_400_000;
/** What is over is remembered for this long, or until this much has come after it. */
const rememberMs = 7 * dayMs;
const rememberBytes = 128 * 1024 * 1024;

/** When something was last touched, by the clock and by the bytes that had been stored. */
export interface Touched {
  at: string;
  offset: number;
}

export interface Task extends Omit<Submission, "message">, Touched {
  state: TaskState;
  messages: readonly TaskMessage[];
  /** The last progress, the question or the result. */
  status: string;
  layout?: Layout;
  source?: Source;
  /** When it entered its state. */
  since: string;
  /** How often it has been started, by which request the last time, and until when that holds. */
  run: number;
  poll?: string;
  resumable?: boolean;
  leaseUntil?: string;
  resume?: string;
  unsaid?: string;
  saidAt?: string;
  reaction: Reaction;
  traceparent?: string;
  submittedAt: string;
  /** The task that is held until this one ends. */
  next?: string;
}

export interface Session extends Touched {
  address: Address;
  record?: string;
  /** Its latest task. */
  task?: string;
  /** How many replies it has had. The console keeps the last ones, having no platform to. */
  replies: number;
  recent: readonly Pick<Reply, "kind" | "text">[];
}

export interface GatewayState {
  sessions: Table<Session>;
  /** By a thread's own conversation key: the incident's session that started it. */
  aliases: Table<string>;
  tasks: Table<Task>;
  /** The tasks that wait for an executor, in order; and those that have one. */
  waiting: Table<true>;
  running: Table<true>;
  /** Those that wait for an earlier task of their conversation. */
  held: Table<true>;
  /** Under `executor`, while no task may start. */
  paused: Table<Pause>;
  /** By input id, and by whatever else must happen once. */
  handled: Table<Touched & { task?: string }>;
  counts: Table<number>;
  cursor: Table<FeedCursor>;
}

export function initialState(): GatewayState {
  return {
    sessions: new Map(),
    aliases: new Map(),
    tasks: new Map(),
    waiting: new Map(),
    running: new Map(),
    held: new Map(),
    paused: new Map(),
    handled: new Map(),
    counts: new Map(),
    cursor: new Map(),
  };
}

export function countOf(
  state: GatewayState,
  name: "bytes" | "waiting" | "running" | "held" | "asking",
): number {
  return state.counts.get(name) ?? 0;
}

/** A task that waits for a person does not count. */
export function inFlight(state: GatewayState): number {
  return countOf(state, "running") - countOf(state, "asking");
}

export function isRemembered(state: GatewayState, { at, offset }: Touched, time: string): boolean {
  return countOf(state, "bytes") - offset < rememberBytes && elapsedMs(at, time) < rememberMs;
}

export function isLive(state: GatewayState, id: string | undefined): boolean {
  return (
    id !== undefined &&
    Boolean(state.waiting.get(id) || state.running.get(id) || state.held.get(id))
  );
}

/** An incident's thread is kept by time alone, so that busy chat does not cost it its thread. */
export function sessionAt(
  state: GatewayState,
  conversation: string,
  time: string,
): Session | undefined {
  const session = state.sessions.get(conversation);
  if (!session || isLive(state, session.task)) return session;
  const kept = session.record
    ? elapsedMs(session.at, time) < 30 * dayMs
    : isRemembered(state, session, time);
  return kept ? session : undefined;
}

export function compact(state: GatewayState, time: string): void {
  for (const [key, handled] of state.handled)
    if (!isRemembered(state, handled, time)) state.handled.delete(key);
  for (const [id, task] of state.tasks)
    if (!isLive(state, id) && !isRemembered(state, task, time)) state.tasks.delete(id);
  for (const [key] of state.sessions) if (!sessionAt(state, key, time)) state.sessions.delete(key);
  for (const [alias, key] of state.aliases)
    if (!state.sessions.get(key)) state.aliases.delete(alias);
}
