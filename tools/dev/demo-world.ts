import { randomUUID } from "node:crypto";
import pRetry from "p-retry";
import { pino } from "pino";
import { appendMessage, taskIdOf } from "../../services/runtime/tasks.ts";
import { eventInput } from "../../services/watcher/inputs.ts";
import { Appender, Log, subjectOf } from "../../streams/index.ts";
import { Client } from "../client/client.ts";
import type { DevFile } from "./dev-file.ts";

const cluster = "demo";
const answerWithinMs = 10_000;

interface Sighting {
  /** `KIND/NAME`. */
  object: string;
  reason: string;
  message: string;
  type?: "Normal";
  component?: string;
}

/** The demo's cluster and its person on call, whose inputs go the way of real ones. */
export class DemoWorld {
  private constructor(
    private readonly log: Log,
    private readonly admin: Client,
  ) {}

  static async open({ natsUrl, url, keys }: DevFile, signal: AbortSignal): Promise<DemoWorld> {
    const options = { url: natsUrl, replicas: 1, streams: {}, guest: true };
    const log = new Log(options, pino({ level: "silent" }));
    await log.nextSession(signal);
    return new DemoWorld(log, new Client(url, { token: keys.admin }));
  }

  /** Gives evidence that cites it. One sighting is too few for triage to open its own incident. */
  async sight({ object, component = "kubelet", type, ...rest }: Sighting): Promise<string> {
    const [kind, name] = object.split("/");
    const input = eventInput(cluster, {
      ...rest,
      metadata: { name: `${name}.1`, uid: randomUUID(), resourceVersion: "1" },
      involvedObject: { kind, name, namespace: "payments", uid: randomUUID() },
      type: type ?? "Warning",
      source: { component },
    });
    await new Appender(this.log, "CLUSTER").append(subjectOf("CLUSTER", cluster, "events"), input);
    return `event ${input.id}`;
  }

  /** Waits a while for the answer, which a configured agent may take longer over. */
  async ask(record: string, text: string): Promise<void> {
    const id = `demo/${randomUUID()}`;
    const address = { platform: "console", channel: "demo" } as const;
    const message = { conversation: id, address, text, grants: [], record };
    await appendMessage(new Appender(this.log, "CHAT"), id, { actor: "user:oncall" }, message);
    const answered = async () => {
      const query = "select from tasks where task = $1 and ended_at is not null";
      const { rows } = await this.admin.sql(query, { params: [taskIdOf(id)] });
      if (rows.length === 0) throw new Error("not answered yet");
    };
    const patience = { retries: 1000, minTimeout: 20, factor: 1, maxRetryTime: answerWithinMs };
    await pRetry(answered, patience).catch(() => {});
  }

  close(): Promise<void> {
    return this.log.close();
  }
}
