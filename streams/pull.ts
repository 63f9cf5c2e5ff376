import { AckPolicy, type ConsumerInfo, createInbox, DeliverPolicy, type Msg, nanos } from "nats";
import { throughElection } from "./election.ts";
import { unavailable } from "./failures.ts";
import type { Log, Session } from "./log.ts";

const pull = { batch: 10_000, max_bytes: 2 * 1024 * 1024, expires: nanos(5000) };
const pullOverdueMs = 7000;

export interface Range {
  /** A subject, which may hold wildcards. Reading is fastest without one. */
  filter?: string;
  /** Start after this sequence, or else at `sinceMs`. */
  after?: number;
  sinceMs?: number;
  /** Stop at this sequence. Without it the reading follows the stream until `signal` fires. */
  until?: number;
  /**
   * For a reader that rests between arrivals. Nothing is sent to it meanwhile, so that a commit
   * costs NATS no second delivery and this process no waking.
   */
  restful?: boolean;
  signal?: AbortSignal;
}

/** What has arrived since the reader last looked, and whether the stream already held more. */
export interface Arrival<Item> {
  items: Item[];
  more: boolean;
}

/**
 * The client's ordered consumer buffers without bound and hides reconnections, so this pulls for
 * itself. At most two pulls are in memory, however slow the reader is.
 */
export async function* readMessages<Item>(
  log: Log,
  stream: string,
  range: Range,
  toItem: (message: Msg, sequence: number) => Item,
): AsyncGenerator<Arrival<Item>> {
  const { session } = log;
  const { until = Number.POSITIVE_INFINITY, signal } = range;
  const bounded = range.until !== undefined;
  let after = range.after ?? 0;
  while (after < until && !signal?.aborted) {
    const consumer = await createConsumer(session, stream, { ...range, after });
    const puller = new Puller(session, consumer, range);
    try {
      if (bounded && consumer.num_pending === 0) return;
      for (let deliveries = await puller.next(); deliveries; deliveries = await puller.next()) {
        const last = deliveries.at(-1) as Delivery;
        const wanted = deliveries.filter(({ sequence }) => sequence > after && sequence <= until);
        after = Math.max(after, last.sequence);
        const more = last.pending > 0 && after < until;
        const items = wanted.map(({ message, sequence }) => toItem(message, sequence));
        yield { items, more };
        if (bounded && !more) return;
      }
    } finally {
      puller.close();
    }
  }
}

function createConsumer(session: Session, stream: string, range: Range) {
  const { filter, after, sinceMs, signal } = range;
  const start =
    sinceMs === undefined || after
      ? { deliver_policy: DeliverPolicy.StartSequence, opt_start_seq: (after ?? 0) + 1 }
      : {
          deliver_policy: DeliverPolicy.StartTime,
          opt_start_time: new Date(Math.max(0, sinceMs)).toISOString(),
        };
  const config = {
    ...start,
    filter_subject: filter,
    ack_policy: AckPolicy.None,
    mem_storage: true,
    num_replicas: 1,
    inactive_threshold: nanos(30_000),
  };
  const { consumers } = session.manager;
  const add = () => consumers.add(stream, config);
  const discard = ({ name }: ConsumerInfo) => void consumers.delete(stream, name).catch(() => {});
  return throughElection(session.connection, add, { signal, discard }).catch((error) => {
    throw unavailable(error);
  });
}

interface Delivery {
  message: Msg;
  sequence: number;
  /** How many more the consumer had to deliver. */
  pending: number;
}

/** One throw-away consumer. At the first sign of a gap it ends, and the reader makes another. */
class Puller {
  #arrived: Delivery[] = [];
  #delivered = 0;
  /** How many the current pull has brought; undefined between pulls. */
  #pulled: number | undefined;
  #asked = 0;
  #pending: number;
  #broken = false;
  #overdue: NodeJS.Timeout | undefined;
  #wake = () => {};
  readonly #subscription;
  readonly #break = () => {
    this.#broken = true;
    this.#wake();
  };

  constructor(
    private readonly session: Session,
    private readonly consumer: ConsumerInfo,
    private readonly range: Range,
  ) {
    this.#pending = consumer.num_pending;
    session.lost.throwIfAborted();
    this.#subscription = session.connection.subscribe(createInbox(), {
      callback: (error, message) => (error ? this.#break() : this.#receive(message)),
    });
    session.lost.addEventListener("abort", this.#break);
    range.signal?.addEventListener("abort", this.#break);
  }

  async next(): Promise<Delivery[] | undefined> {
    for (;;) {
      if (this.range.signal?.aborted) return undefined;
      this.session.lost.throwIfAborted();
      const mayRest = this.range.restful && this.#pending === 0 && this.#arrived.length > 0;
      if (this.#pulled === undefined && !this.#broken && !mayRest) this.#pull();
      if (this.#arrived.length > 0) return this.#arrived.splice(0);
      if (this.#broken) return undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
  }

  close(): void {
    clearTimeout(this.#overdue);
    this.session.lost.removeEventListener("abort", this.#break);
    this.range.signal?.removeEventListener("abort", this.#break);
    this.#subscription.unsubscribe();
    // One that is left behind expires by itself.
    const { stream_name, name } = this.consumer;
    this.session.manager.consumers.delete(stream_name, name).catch(() => {});
  }

  #pull(): void {
    const { stream_name, name } = this.consumer;
    const subject = `$JS.API.CONSUMER.MSG.NEXT.${stream_name}.${name}`;
    const reply = this.#subscription.getSubject();
    this.#asked = this.range.restful ? Math.min(this.#pending || 1, pull.batch) : pull.batch;
    const request = JSON.stringify({ ...pull, batch: this.#asked });
    this.session.connection.publish(subject, request, { reply });
    this.#pulled = 0;
    this.#overdue = setTimeout(this.#break, pullOverdueMs);
  }

  #endPull(): void {
    clearTimeout(this.#overdue);
    this.#pulled = undefined;
  }

  #receive(message: Msg): void {
    if (this.#broken || this.#pulled === undefined) return;
    if (message.reply) {
      // $JS.ACK.<stream>.<consumer>.<deliveries>.<sequence>.<delivered>.<time>.<pending>, which
      // newer servers extend with a domain and an account before the stream.
      const tokens = message.reply.split(".");
      const at = tokens.length > 9 ? 7 : 5;
      this.#delivered += 1;
      this.#pulled += 1;
      this.#broken = Number(tokens[at + 1]) !== this.#delivered;
      const delivery = { message, sequence: Number(tokens[at]), pending: Number(tokens[at + 3]) };
      if (!this.#broken) this.#arrived.push(delivery);
      this.#pending = delivery.pending;
      if (this.#pulled === this.#asked) this.#endPull();
    } else {
      // A status ends the pull and says how much of it is left, which shows a lost last message.
      const left = message.headers?.get("Nats-Pending-Messages");
      if (left === "0") return;
      this.#broken = Number(left) !== this.#asked - this.#pulled;
      // What was there to read has been purged or has expired, as a new consumer will say.
      if (this.range.until !== undefined && this.#pulled === 0) this.#broken = true;
      this.#endPull();
    }
    this.#wake();
  }
}
