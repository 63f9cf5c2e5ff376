import { nuid } from "nats";
import type { Envelope, Fact, Position, StreamName } from "../schemas/envelope.ts";
import { Batcher, type Round } from "./batcher.ts";
import { stamp } from "./commit.ts";
import { maxCommitBytes } from "./definitions.ts";
import type { Log } from "./log.ts";
import { storePayload } from "./payloads.ts";
import { publish } from "./publish.ts";

const maxInlineBytes = 512 * 1024;

/** An input's id comes from its source, so that a second delivery can be told from a new one. */
export type Input = Omit<Envelope, "specversion" | "time" | "dataref">;

interface Encoded {
  json: string;
  bytes: number;
}

/** Appends inputs to one stream, without conditions. */
export class Appender {
  readonly #log: Log;
  readonly #stream: StreamName;
  readonly #batcher = new Batcher<Encoded, Position>((subject, waiting) =>
    this.#commit(subject, waiting),
  );
  #lastTimeMs = 0;

  constructor(log: Log, stream: StreamName) {
    this.#log = log;
    this.#stream = stream;
  }

  /** Resolves once JetStream has acknowledged the event. */
  async append(subject: string, input: Input): Promise<Position> {
    const nowMs = Date.now();
    await this.#log.session.clock.check();
    const dataJson = JSON.stringify(input.data ?? null);
    const body =
      Buffer.byteLength(dataJson) > maxInlineBytes
        ? `"dataref":"${await storePayload(this.#log, dataJson)}"`
        : `"data":${dataJson}`;
    this.#lastTimeMs = Math.max(this.#lastTimeMs, nowMs);
    const time = new Date(this.#lastTimeMs).toISOString();
    const envelope = stamp(input as Fact, input, input.id, input.source, time);
    envelope.data = undefined;
    const json = `${JSON.stringify(envelope).slice(0, -1)},${body}}`;
    return this.#batcher.submit(subject, { json, bytes: Buffer.byteLength(json) + 1 });
  }

  #commit(subject: string, waiting: readonly Encoded[]): Round<Position> {
    const events: string[] = [];
    let bytes = 0;
    for (const event of waiting) {
      bytes += event.bytes;
      if (bytes > maxCommitBytes && events.length > 0) break;
      events.push(event.json);
    }
    const commit = { stream: this.#stream, subject, id: nuid.next(), events };
    const results = publish(this.#log, commit).then((published) =>
      "sequence" in published
        ? events.map((_, index) => ({ sequence: published.sequence, index }))
        : undefined,
    );
    return { count: events.length, results };
  }
}
