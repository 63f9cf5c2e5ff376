import { EventEmitter, once } from "node:events";
import type { ChatMessage, GatewayFact, Report } from "../../schemas/chat.ts";
import type { Origin } from "../../schemas/envelope.ts";
import {
  type AggregateKind,
  Aggregates,
  Appender,
  type Log,
  subjectOf,
} from "../../streams/index.ts";
import { appendReport } from "../runtime/port.ts";
import { appendMessage } from "../runtime/tasks.ts";
import { type Command, decide, type Order, type Result } from "./decide.ts";
import { evolve } from "./evolve.ts";
import type { GatewaySpans } from "./spans.ts";
import { compact, type GatewayState, initialState } from "./state.ts";
import type { Limits } from "./turn.ts";

/** One aggregate, because the bound on tasks in flight is over all conversations. */
const shard = "0";
export const gatewaySubject = subjectOf("DECISIONS", "gateway", shard);

const gatewayKind: AggregateKind<GatewayState, Command, GatewayFact, Result> = {
  name: "gateway",
  stream: "DECISIONS",
  prefix: subjectOf("DECISIONS", "gateway"),
  stateVersion: 2,
  initial: initialState,
  decide,
  evolve: (state, event) => evolve(state, event, event.time),
  compact,
};

const empty = initialState();

/** The gateway's state, the two ways into it, and a way to wait for it to change. */
export class Conversations {
  readonly aggregates;
  /** By task, by conversation, and by the key of a handled message. */
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #appender: Appender;

  constructor(
    readonly log: Log,
    readonly limits: Limits,
    /** Told of the facts that this replica committed. */
    private readonly onFacts: (facts: GatewayFact[]) => void,
    private readonly spans?: GatewaySpans,
  ) {
    this.#appender = new Appender(log, "CHAT");
    this.aggregates = new Aggregates(log, gatewayKind);
    this.aggregates.on("commit", (_name, _sequence, events) => {
      const topics = new Set<string>();
      for (const event of events) {
        const { task, conversation, key } = (event?.data ?? {}) as Record<
          string,
          string | undefined
        >;
        for (const topic of [task, conversation, key]) if (topic) topics.add(topic);
      }
      for (const topic of topics) this.#changes.emit(topic);
    });
  }

  get state(): GatewayState {
    return this.aggregates.peek(shard)?.state ?? empty;
  }

  /** With all that any replica had committed before the call. */
  async freshState(): Promise<GatewayState> {
    return (await this.aggregates.read(shard))?.state ?? empty;
  }

  async execute(order: Order): Promise<Result> {
    const command = { limits: this.limits, order };
    const result = await this.aggregates.execute(shard, command, { actor: "fleetlog:gateway" });
    this.onFacts(result.facts);
    this.spans?.committed(this.state, result.facts);
    return result;
  }

  /** Whether the order would do anything now. */
  wouldAct(order: Order): boolean {
    return (
      decide(this.state, { limits: this.limits, order }, new Date().toISOString()).facts.length > 0
    );
  }

  /** Resolves once the message is in the log, from where some replica will take it up. */
  async receive(id: string, origin: Origin, message: ChatMessage): Promise<void> {
    const span = this.spans?.receiving(this.state, origin, message);
    const traced = span ? { ...origin, traceparent: span.traceparent } : origin;
    await appendMessage(this.#appender, id, traced, message).finally(span?.end);
  }

  async report(executor: string, id: string, report: Report): Promise<void> {
    await appendReport(this.#appender, `_${executor}`, id, report);
  }

  /** The first thing that `look` finds, looking again whenever the topic changes. */
  async until<T>(
    topic: string,
    signal: AbortSignal,
    look: (state: GatewayState) => T | undefined | false,
  ): Promise<T> {
    for (;;) {
      const found = look(this.state);
      if (found) return found;
      await once(this.#changes, topic, { signal });
    }
  }
}
