import { createHmac } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import type { HistoryEntry } from "../../schemas/record-views.ts";
import { runExecutor } from "../client/executor.ts";
import { Client } from "../client/index.ts";
import type { Cluster } from "../dev/cluster.ts";
import { type ChatSpace, executorName } from "./chat-space.ts";
import { Dice } from "./dice.ts";
import type { Operation } from "./history.ts";
import { className, RecordClient, recordClass } from "./record-client.ts";

const agents = 6;
const everyMs = { turn: 200, webhook: 250, message: 1000 };

export function urlsOf({ replicas }: Cluster, ...services: string[]): string[] {
  return replicas.filter(({ service }) => services.includes(service)).map(({ url }) => url);
}

/** Clients at a fixed, modest rate, and all that they saw. */
export class Load {
  readonly operations: Operation[] = [];
  readonly watched: HistoryEntry[] = [];
  readonly webhooks: string[] = [];
  /** The message of each task that the executor was given. */
  readonly runs: string[] = [];
  readonly #sending = new AbortController();
  readonly #following = new AbortController();
  readonly #senders: Promise<void>[] = [];
  /** What ended a client early. */
  readonly failures: string[] = [];

  constructor(
    private readonly cluster: Cluster,
    readonly chat: ChatSpace,
    private readonly seed: string,
  ) {}

  async start(admin: Client): Promise<void> {
    await admin.applyClass(recordClass);
    const urls = urlsOf(this.cluster, "records", "gateway");
    for (let index = 0; index < agents; index++) {
      const name = `agent-${index}`;
      const { token } = await admin.createKey(name);
      const dice = new Dice(`${this.seed}/${name}`);
      const client = new RecordClient(name, token, urls, dice, this.operations);
      this.#repeat(everyMs.turn, () => client.turn());
    }
    const dice = new Dice(`${this.seed}/webhooks`);
    this.#repeat(everyMs.webhook, (count) => this.#deliver(`delivery-${count}`, dice));
    this.#repeat(everyMs.message, (count) => this.chat.say(`message-${count}`));
    void this.#noted(this.#watch(urls[0] ?? ""));
    void this.#noted(this.#execute());
  }

  /** The watcher and the executor go on. */
  async stopSending(): Promise<void> {
    this.#sending.abort();
    await Promise.all(this.#senders);
  }

  async stop(): Promise<void> {
    await this.stopSending();
    this.#following.abort();
  }

  #noted(work: Promise<void>): Promise<void> {
    return work.catch((error) => void this.failures.push(String(error)));
  }

  #repeat(periodMs: number, send: (count: number) => unknown): void {
    const loop = async () => {
      for (let count = 1; !this.#sending.signal.aborted; count++)
        await Promise.all([send(count), sleep(periodMs)]);
    };
    this.#senders.push(this.#noted(loop()));
  }

  /** One that fails is delivered once more, under the same id. */
  async #deliver(id: string, dice: Dice): Promise<void> {
    const body = JSON.stringify({ zen: id });
    const signature = createHmac("sha256", this.cluster.webhookSecret).update(body).digest("hex");
    const headers = {
      "content-type": "application/json",
      "x-github-event": "ping",
      "x-github-delivery": id,
      "x-hub-signature-256": `sha256=${signature}`,
    };
    const attempt = async () => {
      const url = `${dice.pick(urlsOf(this.cluster, "github"))}/webhooks/github`;
      const signal = AbortSignal.timeout(5000);
      const response = await fetch(url, { method: "POST", headers, body, signal });
      const text = await response.text();
      if (!response.ok) throw new Error(text);
      this.webhooks.push(id);
    };
    await attempt()
      .catch(attempt)
      .catch(() => {});
  }

  async #watch(url: string): Promise<void> {
    const client = new Client(url, { token: this.cluster.adminKey });
    const options = { after: "0", signal: this.#following.signal };
    for await (const entry of client.watch(className, options)) this.watched.push(entry);
  }

  #execute(): Promise<void> {
    const handler = async ({ text }: { text: string }) => {
      this.runs.push(text);
      await sleep(500);
      return `done: ${text}`;
    };
    return runExecutor(handler, {
      natsUrl: this.cluster.nats.url,
      name: executorName,
      concurrency: 10,
      signal: this.#following.signal,
      logger: pino({ level: "silent" }),
    });
  }
}
