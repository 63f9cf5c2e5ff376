import { Consumer } from "./consumer.ts";
import { type Link, type Message, matches } from "./network.ts";
import { epochMs, type World } from "./world.ts";

export interface StoredMessage extends Message {
  sequence: number;
  /** By the world's time, which is the server's. */
  atMs: number;
}

interface Stream {
  config;
  messages: StoredMessage[];
  last: number;
  consumers: Map<string, Consumer>;
}

const refusal = (code: number, err_code: number, description: string) => ({
  error: { code, err_code, description },
});
const noResponders = { headers: "NATS/1.0 503\r\n\r\n" };
const base64 = (bytes: string) => Buffer.from(bytes, "latin1").toString("base64");
const dateOf = (atMs: number) => new Date(epochMs + atMs).toISOString();

/** As much of JetStream as fleetlog uses. It never loses what it has stored. */
export class JetStream {
  readonly streams = new Map<string, Stream>();
  /** Called between storing a message and acknowledging it. */
  onStored = (_link: Link) => {};
  #consumers = 0;

  constructor(private readonly world: World) {}

  take(link: Link, message: Message): void {
    const { world } = this;
    const { subject, reply = "" } = message;
    const tokens = subject.split(".");
    const answer = (value, fault: string) =>
      world.strikes(fault) || link.send(reply, { body: JSON.stringify(value) });
    if (subject.startsWith("$JS.ACK.")) {
      if (world.strikes("lost consumer ack")) return;
      this.streams.get(tokens[2])?.consumers.get(tokens[3])?.acknowledge(Number(tokens[5]));
    } else if (subject.startsWith("$JS.API.CONSUMER.MSG.NEXT.")) {
      const consumer = this.streams.get(tokens[5])?.consumers.get(tokens[6]);
      if (consumer) consumer.pull(link, reply, JSON.parse(message.body));
      else link.send(reply, noResponders);
    } else if (subject.startsWith("$JS.API.")) {
      answer(this.#api(subject.slice(8), JSON.parse(message.body || "{}")), "lost answer");
    } else {
      const stream = [...this.streams.values()].find(({ config }) =>
        config.subjects.some((pattern) => matches(pattern, subject)),
      );
      const store = () => answer(this.store(stream, message, link), "lost ack");
      if (!stream) link.send(reply, noResponders);
      else if (world.strikes("late commit"))
        world.after(world.between(5, 4000), world.outside, store);
      else if (!world.strikes("lost commit")) store();
    }
  }

  store(stream: Stream, message: Message, link: Link) {
    const { name } = stream.config;
    const expected = /Nats-Expected-Last-Subject-Sequence: (\d+)/.exec(message.headers)?.[1];
    const last = stream.messages.findLast(({ subject }) => subject === message.subject);
    if (expected !== undefined && Number(expected) !== (last?.sequence ?? 0)) {
      this.world.count("conflict");
      const description = `wrong last sequence: ${last?.sequence ?? 0}`;
      return { ...refusal(400, 10071, description), stream: name, seq: 0 };
    }
    if (stream.config.max_msgs_per_subject === 1) this.#remove(stream, (one) => one === last);
    const stored = { ...message, sequence: ++stream.last, atMs: this.world.nowMs };
    stream.messages.push(stored);
    this.onStored(link);
    for (const consumer of stream.consumers.values()) consumer.offer(stored);
    return { stream: name, seq: stored.sequence };
  }

  /** What a restart costs: waiting pulls, and the consumers that were only in memory. */
  restart(): void {
    for (const { consumers } of this.streams.values()) {
      for (const [name, consumer] of consumers) {
        consumer.dropPulls();
        if (consumer.config.mem_storage) consumers.delete(name);
      }
    }
  }

  #api(subject: string, request) {
    if (subject === "INFO") return {};
    const [, call, name, consumer] =
      /^(STREAM\.MSG\.GET|CONSUMER\.DURABLE\.CREATE|\w+\.\w+)\.([^.]+)\.?([^.]*)/.exec(subject) ??
      [];
    if (call === "STREAM.CREATE" && !this.streams.has(name)) {
      const config = { retention: "limits", num_replicas: 1, ...request };
      this.streams.set(name, { config, messages: [], last: 0, consumers: new Map() });
    }
    const stream = this.streams.get(name);
    if (!stream) return refusal(404, 10059, "stream not found");
    switch (call) {
      case "STREAM.CREATE":
        if (JSON.stringify(stream.config.metadata) === JSON.stringify(request.metadata))
          return this.#info(stream);
        return refusal(400, 10058, "stream name already in use with a different configuration");
      case "STREAM.INFO":
        return this.#info(stream);
      case "STREAM.MSG.GET":
        return this.#get(stream, request);
      case "STREAM.PURGE": {
        const { filter = ">", seq = 0 } = request;
        const gone = ({ subject, sequence }) =>
          matches(filter, subject) && (seq <= 1 || sequence < seq);
        return { success: true, purged: this.#remove(stream, gone) };
      }
      case "CONSUMER.CREATE":
      case "CONSUMER.DURABLE.CREATE":
        return this.#addConsumer(stream, consumer || `C${++this.#consumers}`, request.config);
      case "CONSUMER.INFO":
        return stream.consumers.get(consumer)?.info ?? refusal(404, 10014, "consumer not found");
      case "CONSUMER.DELETE":
        stream.consumers.get(consumer)?.dropPulls();
        if (stream.consumers.delete(consumer)) return { success: true };
        return refusal(404, 10014, "consumer not found");
      default:
        throw new Error(`the simulated JetStream does not know ${subject}`);
    }
  }

  #info({ config, messages, last }: Stream) {
    const first_seq = messages[0]?.sequence ?? (last && last + 1);
    const state = { messages: messages.length, first_seq, last_seq: last };
    return { config, state, created: dateOf(0), ts: dateOf(this.world.nowMs) };
  }

  #get({ messages }: Stream, { seq, last_by_subj }) {
    const found = messages.findLast(({ subject, sequence }) =>
      last_by_subj ? matches(last_by_subj, subject) : sequence === seq,
    );
    if (!found) return refusal(404, 10037, "no message found");
    const { subject, sequence, headers, body, atMs } = found;
    const content = { hdrs: base64(headers) || undefined, data: base64(body) };
    return { message: { subject, seq: sequence, ...content, time: dateOf(atMs) } };
  }

  #addConsumer({ config: { name: stream }, consumers, messages }: Stream, name: string, config) {
    if (!consumers.has(name))
      consumers.set(name, new Consumer(this.world, stream, name, config, messages));
    return consumers.get(name)?.info;
  }

  #remove(stream: Stream, gone: (message: StoredMessage) => boolean): number {
    const before = stream.messages.length;
    stream.messages = stream.messages.filter((message) => !gone(message));
    for (const consumer of stream.consumers.values()) consumer.forget(gone);
    return before - stream.messages.length;
  }
}
