import { execFileSync, fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { compare } from "./compare.ts";
import { value } from "./load.ts";
import { peerDatabase } from "./peer-database.ts";
import { Subject } from "./subject.ts";

const conversations = 1000;

/** The A2A SDK's own server, with its store in a new database of the same Postgres. */
async function startPeer(subject: Subject) {
  const env = { ...process.env, DATABASE_URL: await peerDatabase(subject) };
  execFileSync("npx", ["--no", "a2a-db", "upgrade"], { env });
  const child = fork(new URL("./sdk-server.js", import.meta.url), { env });
  const [port] = await once(child, "message");
  return { child, url: `http://127.0.0.1:${port}` };
}

/** Each caller goes round conversations of its own, so that no message steers another's task. */
async function callersOf(subject: Subject, url: string, count: number) {
  const headers = `authorization: Bearer ${subject.dev.keys.detector}\r\na2a-version: 1.0\r\n`;
  return (await subject.callers(count, url)).map((call, caller) => {
    let context = caller;
    return async () => {
      const parts = [{ text: value() }];
      const message = {
        messageId: randomUUID(),
        contextId: `c${context}`,
        role: "ROLE_USER",
        parts,
      };
      context = context + count < conversations ? context + count : caller;
      const request = { jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } };
      const answer = await call("/a2a", JSON.stringify(request), headers);
      if (!answer.includes("TASK_STATE_COMPLETED")) throw new Error(answer);
    };
  });
}

/** Whole turns, from the request to the answer, with an executor that answers at once. */
export async function turns(): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "fleetlog-bench-"));
  const file = join(folder, "chat.yaml");
  await writeFile(file, "executor: {bus: bench}\nmaxInFlight: 1000\n");
  const measure = async (subject: Subject) => {
    const peer = await startPeer(subject);
    const executor = new Worker(new URL("./instant-executor.js", import.meta.url), {
      workerData: subject.dev.natsUrl,
    });
    try {
      for (const count of [200, 16, 1]) {
        const title = `A2A turns over ${conversations} conversations, ${count} at a time`;
        const ours = await callersOf(subject, subject.dev.url, count);
        const peers = { "SDK server": await callersOf(subject, peer.url, count) };
        await compare(title, subject, ours, peers, 3);
      }
    } finally {
      peer.child.kill();
      await executor.terminate();
    }
  };
  await Subject.use(measure, ["--chat", file]).finally(() => rm(folder, { recursive: true }));
}
