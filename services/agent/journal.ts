import {
  type AgentFact,
  agentFinished,
  agentHeard,
  agentIdentity,
  type Ending,
  type Entry,
} from "../../schemas/agent.ts";
import type { Assignment } from "../../schemas/chat.ts";
import type { Origin, Stored } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { elapsedMs } from "../../schemas/time.ts";
import {
  type AggregateKind,
  type Aggregates,
  type Decision,
  subjectOf,
  type Table,
} from "../../streams/index.ts";

const shard = "0";
const dayMs = 86_400_000;
const maxExchanges = 6;
const maxExchangeLength = 4000;

export type Timed = Entry & { time: string };

export interface Exchange {
  asked: string;
  answered: string;
}

export interface AgentState {
  /** Of a task that has finished, only its ending is kept. */
  tasks: Table<{ run: number; at: string; entries: readonly Timed[] }>;
  /** The last things asked and answered, so that a follow-up can refer to them. */
  sessions: Table<{ at: string; exchanges: readonly Exchange[] }>;
}

export interface Command {
  task: string;
  run: number;
  /** How many entries the writer knows of. */
  after: number;
  entry: Entry;
  record?: string;
}

/** Of two copies that both believe that they have a task, the earlier run can write no more. */
function decide(
  state: AgentState,
  { task, run, after, entry, record }: Command,
): Decision<AgentFact, undefined> {
  const known = state.tasks.get(task);
  if (
    known?.run === run &&
    (known.entries.length > after || known.entries[0]?.type === agentFinished)
  ) {
    // The same write, sent again after its answer was lost.
    return { facts: [], result: undefined };
  }
  if ((known?.run ?? 0) > run || (known?.entries.length ?? 0) !== after) {
    throw new FleetlogError(
      "LEASE_LOST",
      "another copy of the agent has worked on this task since",
    );
  }
  const fact = { ...entry, record, data: { ...entry.data, task, run } } as AgentFact;
  return { facts: [fact], result: undefined };
}

function evolve(state: AgentState, event: Stored<AgentFact>): void {
  const { type, data, time: at } = event;
  const entry = { type, data, time: at } as Timed;
  const earlier = state.tasks.get(data.task)?.entries ?? [];
  const finished = entry.type === agentFinished;
  state.tasks.set(data.task, {
    run: data.run,
    at,
    entries: finished ? [entry] : [...earlier, entry],
  });
  if (!finished) return;
  const asked = earlier.flatMap((one) => (one.type === agentHeard ? one.data.text : [])).join("\n");
  const exchange = {
    asked: asked.slice(0, maxExchangeLength),
    answered: entry.data.text.slice(0, maxExchangeLength),
  };
  const kept = state.sessions.get(entry.data.session)?.exchanges.slice(1 - maxExchanges) ?? [];
  state.sessions.set(entry.data.session, { at, exchanges: [...kept, exchange] });
}

export const journalKind: AggregateKind<AgentState, Command, AgentFact, undefined> = {
  name: "agent",
  stream: "DECISIONS",
  prefix: subjectOf("DECISIONS", "agent"),
  stateVersion: 1,
  initial: () => ({ tasks: new Map(), sessions: new Map() }),
  decide,
  evolve,
  compact({ tasks, sessions }, time) {
    for (const [id, { at }] of tasks) if (elapsedMs(at, time) > dayMs) tasks.delete(id);
    for (const [id, { at }] of sessions) if (elapsedMs(at, time) > 7 * dayMs) sessions.delete(id);
  },
};

export type Journals = Aggregates<AgentState, Command, AgentFact, undefined>;

/** One task's steps. Each is in the log before the next begins, so any copy can go on from there. */
export class Journal {
  private constructor(
    private readonly journals: Journals,
    private readonly task: Assignment,
    private readonly origin: Origin,
    readonly entries: Timed[],
    readonly earlier: readonly Exchange[],
  ) {}

  static async open(
    journals: Journals,
    task: Assignment,
    traceparent: string | undefined,
  ): Promise<Journal> {
    const state = (await journals.read(shard))?.state;
    const onbehalfof = task.platform === "system" ? undefined : task.identity;
    const origin = { actor: agentIdentity, onbehalfof, correlationid: task.id, traceparent };
    const entries = [...(state?.tasks.get(task.id)?.entries ?? [])];
    return new Journal(
      journals,
      task,
      origin,
      entries,
      state?.sessions.get(sessionOf(task))?.exchanges ?? [],
    );
  }

  /** Set if an earlier run finished, and died before it could say so. */
  get ending(): Ending | undefined {
    const last = this.entries.at(-1);
    return last?.type === agentFinished
      ? { state: last.data.state, text: last.data.text }
      : undefined;
  }

  async add(entry: Entry): Promise<void> {
    const { id: task, run, record } = this.task;
    await this.journals.execute(
      shard,
      { task, run, after: this.entries.length, entry, record },
      this.origin,
    );
    this.entries.push({ ...entry, time: new Date().toISOString() });
  }

  finish(ending: Ending): Promise<void> {
    return this.add({ type: agentFinished, data: { ...ending, session: sessionOf(this.task) } });
  }
}

/** An A2A caller names its own context, and must not be able to name another's. */
function sessionOf({ platform, identity, context }: Assignment): string {
  return platform === "a2a" ? `${identity} ${context}` : context;
}
