import { EventEmitter } from "node:events";
import { JetStream } from "./jetstream.ts";
import type { Process, World } from "./world.ts";

const info = { server_id: "sim", version: "2.10.27", proto: 1, headers: true, jetstream: true };
const greeting = `INFO ${JSON.stringify({ ...info, max_payload: 1024 * 1024 })}\r\n`;

/** Headers and body are bytes, held as Latin-1 text. */
export interface Message {
  subject: string;
  reply?: string;
  headers: string;
  body: string;
}

export function matches(pattern: string, subject: string): boolean {
  if (pattern === subject) return true;
  if (!/[*>]/.test(pattern)) return false;
  const [wanted, tokens] = [pattern.split("."), subject.split(".")];
  const fits =
    wanted.at(-1) === ">" ? tokens.length >= wanted.length : tokens.length === wanted.length;
  return (
    fits && wanted.every((token, at) => token === "*" || token === ">" || token === tokens[at])
  );
}

/** One TCP connection, with the server's end of the NATS protocol. Each direction keeps its order. */
export class Link {
  open = true;
  /** By id: the subject. */
  readonly #subscriptions = new Map<string, string>();
  readonly #freeAtMs = { up: 0, down: 0 };
  readonly #world: World;
  /** What the NATS client takes for a `net.Socket`. */
  readonly socket = Object.assign(new EventEmitter(), {
    setNoDelay() {},
    write: (bytes, done) => {
      const text = Buffer.from(bytes).toString("latin1");
      if (text) this.#carry("up", () => this.open && this.#parse(text));
      done();
    },
    destroy: () => this.#carry("up", () => this.close()),
  });

  constructor(
    private readonly network: Network,
    readonly process: Process,
    onOpen: () => void,
  ) {
    this.#world = network.world;
    process.onDeath.push(this.socket.destroy);
    this.#carry("down", onOpen);
    this.#write(greeting);
  }

  close(): void {
    if (!this.open) return;
    this.open = false;
    this.network.links.delete(this);
    this.#carry("down", () => this.socket.emit("close"));
  }

  /** Nothing more gets through this way for a time, and then all of it does. */
  stall(direction: "up" | "down", ms: number): void {
    this.#freeAtMs[direction] = Math.max(this.#freeAtMs[direction], this.#world.nowMs + ms);
  }

  /** The id of the subscription that hears this subject, if one does. */
  listener(subject: string): string | undefined {
    if (!this.open) return undefined;
    for (const [id, pattern] of this.#subscriptions) if (matches(pattern, subject)) return id;
  }

  send(inbox: string, { subject = inbox, reply, headers = "", body = "" }: Partial<Message>): void {
    const id = this.listener(inbox);
    if (!id) return;
    const start = `${subject} ${id}${reply ? ` ${reply}` : ""}`;
    const size = headers.length + body.length;
    const line = headers ? `HMSG ${start} ${headers.length} ${size}` : `MSG ${start} ${size}`;
    this.#world.note(`${this.process.name} < ${start} ${headers.slice(9, 12)}${reply ? "" : body}`);
    this.#write(`${line}\r\n${headers}${body}\r\n`);
  }

  #write(text: string): void {
    this.#carry("down", () => this.socket.emit("data", Buffer.from(text, "latin1")));
  }

  #carry(direction: "up" | "down", arrive: () => unknown): void {
    const world = this.#world;
    const atMs = world.nowMs + world.between(0.1, this.network.latencyMs);
    this.#freeAtMs[direction] = Math.max(this.#freeAtMs[direction], atMs);
    world.at(this.#freeAtMs[direction], direction === "up" ? world.outside : this.process, arrive);
  }

  #parse(text: string): void {
    for (let at = 0; at < text.length;) {
      const end = text.indexOf("\r\n", at);
      const [verb, ...words] = text.slice(at, end).split(" ");
      at = end + 2;
      if (verb === "PING") this.#write("PONG\r\n");
      else if (verb === "SUB") this.#subscriptions.set(words[1], words[0]);
      else if (verb === "UNSUB") this.#subscriptions.delete(words[0]);
      else if (verb === "PUB" || verb === "HPUB") {
        const bodyEnd = at + Number(words.pop());
        const bodyAt = at + (verb === "HPUB" ? Number(words.pop()) : 0);
        const [subject, reply] = words;
        const [headers, body] = [text.slice(at, bodyAt), text.slice(bodyAt, bodyEnd)];
        this.#world.note(`${this.process.name} > ${subject} ${reply ?? ""} ${body}`);
        this.network.jetstream.take(this, { subject, reply, headers, body });
        at = bodyEnd + 2;
      } else if (verb !== "CONNECT") throw new Error(`the simulated NATS does not know ${verb}`);
    }
  }
}

export class Network {
  readonly links = new Set<Link>();
  readonly jetstream: JetStream;
  /** The most that a packet usually takes. */
  latencyMs = 2;

  constructor(readonly world: World) {
    this.jetstream = new JetStream(world);
  }

  dial(onOpen: () => void) {
    const link = new Link(this, this.world.current, onOpen);
    this.links.add(link);
    return link.socket;
  }
}
