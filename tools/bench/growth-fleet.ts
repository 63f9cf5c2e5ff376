import { randomUUID } from "node:crypto";
import { Webhooks } from "@octokit/webhooks";
import { pino } from "pino";
import { clusterEventSeen } from "../../schemas/cluster.ts";
import { Appender, Log } from "../../streams/index.ts";
import { drive, value } from "./load.ts";
import { benchClass, type Subject } from "./subject.ts";

/** How many of each there are at the usual size. */
export const usual = {
  records: 1000,
  "entries in the long record": 200,
  conversations: 200,
  "webhooks, alerts, cluster events and tool calls": 150,
  "classes, keys and mutes": 20,
};

/** At every size, so that the answer to a filter is the same. */
const openRecords = 20;

export const long = "work/long";
export const lastEntry = "the last entry";

/** What the features need to know of a filled server. */
export interface Fleet {
  /** The long record's position, fifty entries from its end. */
  nearEnd: string;
  task: string;
}

function classNamed(name: string) {
  const text = { type: "string" };
  const spec = {
    fields: { status: text, value: text, notes: { type: "append" }, job: { type: "task" } },
    roles: { all: { identities: ["apikey:*"], read: ["*"], write: ["*"], claim: ["*"] } },
    checkpoint: { sections: ["goal"] },
  };
  return { ...benchClass, metadata: { name }, spec };
}

export function rpc(method: string, params: object) {
  return { jsonrpc: "2.0", id: 1, method, params };
}

export function a2aMessage(contextId: string) {
  const parts = [{ text: value() }];
  return rpc("SendMessage", {
    message: { messageId: randomUUID(), contextId, role: "ROLE_USER", parts },
  });
}

export async function fill(subject: Subject, scale: number): Promise<Fleet> {
  const { admin, dev } = subject;
  const callers = await subject.callers(32);
  const asAdmin = `authorization: Bearer ${dev.keys.admin}\r\na2a-version: 1.0\r\n`;
  type Post = (path: string, body: object, headers?: string) => Promise<string>;
  const each = (what: keyof typeof usual, make: (n: number, post: Post) => Promise<unknown>) => {
    let made = 0;
    const workers = callers.map((call) => {
      const post: Post = (path, body, more = asAdmin) => call(path, JSON.stringify(body), more);
      return () => make(made++, post);
    });
    return drive(workers, { count: usual[what] * scale });
  };

  await admin.applyClass(classNamed("work"));
  const tokens: string[] = [];
  await each("classes, keys and mutes", async (n, post) => {
    await post("/v1/classes", classNamed(`class-${n}`));
    await post("/v1/mutes", { namespace: `muted-${n}`, for: "1h" });
    tokens.push((await admin.createKey(`key-${n}`)).token);
  });

  const note = (entry = value()) => ({ op: "append", field: "notes", entry });
  await each("records", (n, post) => {
    const status = n % ((usual.records * scale) / openRecords) === 0 ? "open" : "done";
    const writes = [{ op: "set", field: "status", value: status }, note(), note(), note()];
    return post(`/v1/records/work/r${n}/writes`, { writes });
  });

  let task = "";
  await each("conversations", async (n, post) => {
    task = JSON.parse(await post("/a2a", a2aMessage(`c${n}`))).result.task.id;
  });

  const log = new Log({ url: dev.natsUrl, replicas: 1, streams: {} }, pino({ level: "silent" }));
  await log.nextSession(AbortSignal.timeout(10_000));
  const cluster = new Appender(log, "CLUSTER");
  const webhooks = new Webhooks({ secret: dev.webhookSecret });
  await each("webhooks, alerts, cluster events and tool calls", async (n, post) => {
    const [workload, now] = [`service-${n}`, new Date().toISOString()];
    const payload = { zen: value(), repository: { full_name: `acme/${workload}` } };
    const signature = await webhooks.sign(JSON.stringify(payload));
    const delivery = `x-github-event: ping\r\nx-github-delivery: d${n}\r\n`;
    await post("/webhooks/github", payload, `${delivery}x-hub-signature-256: ${signature}\r\n`);
    const labels = { alertname: "Slow", namespace: "shop", deployment: workload };
    await post("/webhooks/alertmanager", {
      alerts: [{ status: "resolved", startsAt: now, labels }],
    });
    // One identity may record only so many calls a minute.
    const asOne = `authorization: Bearer ${tokens[n % tokens.length]}\r\n`;
    await post("/v1/tool-calls", { records: [{ tool: `tool-${n}` }] }, asOne);
    const object = { kind: "Pod", name: `${workload}-0`, uid: workload };
    await cluster.append("cluster.prod.events", {
      ...{ id: `prod/${n}/1`, source: "kubernetes", type: clusterEventSeen },
      ...{ actor: "k8s:kubelet", cluster: "prod", namespace: "shop", workload },
      data: {
        ...{ uid: `${n}`, reason: "Pulled", type: "Normal", message: "Pulled" },
        ...{ count: 1, last_seen: now, object },
      },
    });
  }).finally(() => log.close());

  // One at a time, so that each is a commit of its own.
  const [call] = callers;
  const append = async (entry?: string) =>
    call?.(`/v1/records/${long}/writes`, JSON.stringify(note(entry)));
  await drive([append], { count: usual["entries in the long record"] * scale - 50 });
  const { position: nearEnd } = await admin.read(long);
  await drive([append], { count: 49 });
  await append(lastEntry);
  await subject.settle();
  return { nearEnd, task };
}
