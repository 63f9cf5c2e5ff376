import { randomUUID } from "node:crypto";
import type { Write } from "../../schemas/writes.ts";
import { a2aMessage, type Fleet, lastEntry, long, rpc } from "./growth-fleet.ts";
import type { Ways } from "./growth-ways.ts";

/** A job is linear if its answer grows with the size, or if it is to count or replay. */
type Job = "constant" | "linear";

/** `n` differs from call to call. */
type Feature = [name: string, job: Job, ways: (fleet: Fleet, n: number) => Ways];

/** A command takes long to start, so each is run for one of its cases only. */
const noCli = { CLI: undefined };

function get(record: string): Ways {
  return {
    HTTP: [`/v1/records/${record}`],
    CLI: ["kslate", "get", record],
    TypeScript: (client) => client.get(record),
    Python: `client.get("${record}")`,
  };
}

function history(record: string): Ways {
  return {
    CLI: ["kslate", "history", record],
    TypeScript: (client) => Array.fromAsync(client.history(record)),
    Python: `list(client.history("${record}"))`,
  };
}

function past(record: string, at: string): Ways {
  return {
    HTTP: [`/v1/records/${record}/past?at=${at}`],
    CLI: ["kslate", "get", record, "--at", at],
  };
}

function watch(target: string, after: string): Ways {
  const path = target.includes("/") ? `/v1/records/${target}/watch` : `/v1/watch/${target}`;
  const entries = `client.watch("${target}", "${after}")`;
  return {
    until: lastEntry,
    HTTP: [`${path}?after=${after}`],
    CLI: ["kslate", "watch", target, "--after", after],
    async TypeScript(client) {
      for await (const { value } of client.watch(target, { after })) if (value === lastEntry) break;
    },
    Python: `next(one for one in ${entries} if one["value"] == "${lastEntry}")`,
  };
}

function write(record: string, body: object, words: string[], tool: string, input: object): Ways {
  return {
    HTTP: [`/v1/records/${record}/writes`, body],
    CLI: ["kslate", "write", record, ...words],
    MCP: [tool, { record, ...input }],
    TypeScript: (client) => client.write(record, body as Write),
    Python: `client.write("${record}", Write(**${JSON.stringify(body)}))`,
  };
}

function sql(query: string): Ways {
  return { HTTP: ["/v1/sql", { query }] };
}

const readings: Feature[] = [
  [
    "get",
    "constant",
    () => ({ ...get("work/r7"), ...noCli, MCP: ["read_record", { record: "work/r7" }] }),
  ],
  ["get, long record", "linear", () => get(long)],
  ["get, its last entries", "constant", () => ({ MCP: ["read_record", { record: long }] })],
  [
    "list, a page",
    "constant",
    () => ({
      HTTP: ["/v1/records/work?after=r1"],
      MCP: ["list_records", { class: "work" }],
      TypeScript: (client) => client.listPage("work", { after: "r1" }),
    }),
  ],
  [
    "list, all",
    "linear",
    () => ({
      CLI: ["kslate", "list", "work"],
      TypeScript: (client) => Array.fromAsync(client.list("work")),
      Python: 'list(client.records("work"))',
    }),
  ],
  [
    "list, filtered",
    "constant",
    () => ({
      HTTP: ["/v1/records/work?status=open"],
      CLI: ["kslate", "list", "work", "status=open"],
      MCP: ["list_records", { class: "work", filters: { status: "open" } }],
      TypeScript: (client) => Array.fromAsync(client.list("work", { status: "open" })),
      Python: 'list(client.records("work", {"status": "open"}))',
    }),
  ],
  [
    "history, a page",
    "constant",
    ({ nearEnd }) => ({
      HTTP: [`/v1/records/${long}/history?after=${nearEnd}&limit=10`],
      MCP: ["record_history", { record: long, after: nearEnd, limit: 10 }],
    }),
  ],
  ["history, long record", "linear", () => history(long)],
  ["past", "constant", ({ nearEnd }) => ({ ...past("work/r7", nearEnd), ...noCli })],
  ["past, long record", "linear", ({ nearEnd }) => past(long, nearEnd)],
  ["watch a record, 50 behind", "constant", ({ nearEnd }) => watch(long, nearEnd)],
  [
    "watch a class, 50 behind",
    "constant",
    ({ nearEnd }) => ({ ...watch("work", nearEnd), ...noCli }),
  ],
  ["watch a record, from 0", "linear", () => ({ ...watch(long, "0"), ...noCli })],
  [
    "get a class",
    "constant",
    () => ({
      HTTP: ["/v1/classes/work"],
      TypeScript: (client) => client.getClass("work"),
      Python: 'client.get_class("work")',
    }),
  ],
  [
    "list classes",
    "linear",
    () => ({
      HTTP: ["/v1/classes"],
      CLI: ["kslate", "list"],
      MCP: ["list_classes", {}],
      TypeScript: (client) => client.listClasses(),
    }),
  ],
  [
    "list keys",
    "linear",
    () => ({
      HTTP: ["/v1/keys"],
      CLI: ["fleetlog", "keys", "list"],
      TypeScript: (client) => client.listKeys(),
    }),
  ],
  [
    "list mutes",
    "linear",
    () => ({
      HTTP: ["/v1/mutes"],
      CLI: ["fleetlog", "mute"],
      TypeScript: (client) => client.listMutes(),
    }),
  ],
  ["A2A get", "constant", ({ task }) => ({ HTTP: ["/a2a", rpc("GetTask", { id: task })] })],
  ["A2A list, a page", "constant", () => ({ HTTP: ["/a2a", rpc("ListTasks", {})] })],
  ["usage", "linear", () => ({ HTTP: ["/v1/usage"], CLI: ["fleetlog", "usage"] })],
  ["doctor", "constant", () => ({ HTTP: ["/v1/doctor"], CLI: ["fleetlog", "doctor"] })],
  ["brakes", "constant", () => ({ HTTP: ["/v1/reactors"], CLI: ["fleetlog", "brakes"] })],
];

const ofRecord = "where record = 'work/r7'";
const latest = "order by time desc limit 20";

const queries: Feature[] = [
  [
    "SQL records",
    "constant",
    () => {
      const query = "select * from records where class = 'work' and status = 'open'";
      return {
        ...sql(query),
        CLI: ["fleetlog", "sql", query],
        MCP: ["sql", { query }],
        TypeScript: (client) => client.sql(query),
      };
    },
  ],
  ...Object.entries({
    events: latest,
    record_fields: ofRecord,
    record_history: `${ofRecord} order by sequence, index`,
    github_deliveries: "where repository = 'acme/service-7'",
    k8s_events: "where workload = 'service-7'",
    alerts: "where workload = 'service-7'",
    triage_decisions: "order by sequence desc, index desc limit 20",
    tasks: "order by created_at desc limit 20",
    chat_messages: latest,
    tool_calls: "where tool = 'tool-7'",
  }).map(
    ([view, rest]): Feature => [
      `SQL ${view}`,
      "constant",
      () => sql(`select * from ${view} ${rest}`),
    ],
  ),
];

const changes: Feature[] = [
  [
    "write, to the long record",
    "constant",
    () =>
      write(long, { op: "append", field: "notes", entry: "x" }, ["notes", "x"], "write_record", {
        based_on: "none",
        writes: [{ op: "append", field: "notes", value: "x" }],
      }),
  ],
  [
    "claim",
    "constant",
    (_, n) =>
      write(`work/r${n}`, { op: "claim", field: "job" }, ["job"], "claim_task", { field: "job" }),
  ],
  [
    "checkpoint",
    "constant",
    () => {
      const sections = { goal: "x" };
      const words = ["checkpoint", JSON.stringify(sections)];
      const input = { based_on: "none", sections };
      return write(long, { op: "checkpoint", sections }, words, "save_checkpoint", input);
    },
  ],
  [
    "chat send",
    "constant",
    (_, n) => ({
      HTTP: [`/v1/chat/s${n}/messages`, { id: randomUUID(), text: "hello" }],
      CLI: ["fleetlog", "chat", "hello"],
      TypeScript: (client) => client.chat(`s${n}`, "hello"),
    }),
  ],
  [
    "chat replies",
    "constant",
    () => ({
      HTTP: ["/v1/chat/s0/replies"],
      TypeScript: (client) => client.chatReplies("s0"),
    }),
  ],
  ["A2A send", "constant", (_, n) => ({ HTTP: ["/a2a", a2aMessage(`c${n}`)] })],
];

/** The readings come first, since they count on the long record's last entry. */
export const features = [...readings, ...changes, ...queries];
