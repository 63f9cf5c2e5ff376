import type { StoredMessage } from "./jetstream.ts";
import { type Link, matches } from "./network.ts";
import type { World } from "./world.ts";

interface Pull {
  link: Link;
  inbox: string;
  messages: number;
  bytes: number;
}

const msOf = (nanos: number) => nanos / 1e6;

/** A JetStream pull consumer. */
export class Consumer {
  /** What it has not delivered yet. */
  #unread: StoredMessage[];
  #pulls: Pull[] = [];
  #delivered = 0;
  /** By sequence. */
  readonly #unacknowledged = new Map<number, { message: StoredMessage; tries: number }>();
  readonly #overdue = new Set<number>();

  constructor(
    private readonly world: World,
    readonly stream: string,
    readonly name: string,
    readonly config,
    stored: StoredMessage[],
  ) {
    const first = config.deliver_policy === "new" ? Number.POSITIVE_INFINITY : config.opt_start_seq;
    if (!first) throw new Error(`the simulated JetStream does not know ${config.deliver_policy}`);
    this.#unread = stored.filter((message) => message.sequence >= first && this.#wants(message));
  }

  get info() {
    return {
      stream_name: this.stream,
      name: this.name,
      config: this.config,
      num_pending: this.#unread.length,
      num_ack_pending: this.#unacknowledged.size,
    };
  }

  offer(message: StoredMessage): void {
    if (!this.#wants(message) || message.sequence < this.config.opt_start_seq) return;
    this.#unread.push(message);
    this.#deliver();
  }

  forget(purged: (message: StoredMessage) => boolean): void {
    this.#unread = this.#unread.filter((message) => !purged(message));
  }

  pull(link: Link, inbox: string, { batch, max_bytes = 0, expires, idle_heartbeat }): void {
    const pull = { link, inbox, messages: batch, bytes: max_bytes };
    this.#pulls.push(pull);
    const whileWaiting = (nanos: number, work: () => void) =>
      this.world.after(msOf(nanos), this.world.outside, () => this.#pulls.includes(pull) && work());
    whileWaiting(expires, () => this.#end(pull, "408 Request Timeout"));
    const beat = () => {
      link.send(inbox, { headers: "NATS/1.0 100 Idle Heartbeat\r\n\r\n" });
      whileWaiting(idle_heartbeat, beat);
    };
    if (idle_heartbeat) whileWaiting(idle_heartbeat, beat);
    this.#deliver();
  }

  acknowledge(sequence: number): void {
    this.#unacknowledged.delete(sequence);
    this.#overdue.delete(sequence);
    this.#deliver();
  }

  /** As when its server goes: those who were pulling are told nothing. */
  dropPulls(): void {
    this.#pulls = [];
  }

  #wants({ subject }: StoredMessage): boolean {
    return matches(this.config.filter_subject ?? ">", subject);
  }

  #end(pull: Pull, status: string): void {
    this.#pulls = this.#pulls.filter((other) => other !== pull);
    const left = `Nats-Pending-Messages: ${pull.messages}\r\nNats-Pending-Bytes: ${pull.bytes}`;
    pull.link.send(pull.inbox, { headers: `NATS/1.0 ${status}\r\n${left}\r\n\r\n` });
  }

  #next(): { message: StoredMessage; tries: number } | undefined {
    for (const sequence of this.#overdue) {
      this.#overdue.delete(sequence);
      this.world.count("redelivery");
      return this.#unacknowledged.get(sequence);
    }
    if (this.#unacknowledged.size >= this.config.max_ack_pending) return undefined;
    const message = this.#unread.shift();
    return message && { message, tries: 0 };
  }

  #deliver(): void {
    this.#pulls = this.#pulls.filter(({ link, inbox }) => link.listener(inbox));
    while (this.#pulls.length > 0) {
      const next = this.#next();
      if (!next) return;
      const { sequence, subject, headers, body, atMs } = next.message;
      const tries = next.tries + 1;
      const pull = this.#pulls.shift() as Pull;
      const place = [tries, sequence, ++this.#delivered, Math.floor(atMs), this.#unread.length];
      const reply = `$JS.ACK.${this.stream}.${this.name}.${place.join(".")}`;
      if (!this.world.strikes("lost delivery"))
        pull.link.send(pull.inbox, { subject, reply, headers, body });
      if (--pull.messages > 0) this.#pulls.push(pull);
      if (this.config.ack_policy === "explicit") this.#awaitAck(next.message, tries);
    }
  }

  #awaitAck(message: StoredMessage, tries: number): void {
    this.#unacknowledged.set(message.sequence, { message, tries });
    this.world.after(msOf(this.config.ack_wait), this.world.outside, () => {
      if (!this.#unacknowledged.has(message.sequence)) return;
      this.#overdue.add(message.sequence);
      this.#deliver();
    });
  }
}
