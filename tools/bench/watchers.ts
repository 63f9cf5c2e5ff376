import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { percentile } from "./load.ts";
import { Subject } from "./subject.ts";

const watcherCount = 1000;
const warmUp = 300;
const rounds = 1000;

const buffer = Buffer.alloc(65_536);

export function openWatch(
  { dev }: Subject,
  path: string,
  onChange: () => void,
  op = "append",
): Promise<Socket> {
  const mark = `"op":"${op}"`;
  return new Promise((resolve) => {
    const callback = (length: number) => {
      resolve(socket);
      if (buffer.toString("latin1", 0, length).includes(mark)) onChange();
      return true;
    };
    const socket = connect({
      port: Number(new URL(dev.url).port),
      host: "127.0.0.1",
      onread: { buffer, callback },
    });
    socket.write(
      `GET ${path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer ${dev.keys.detector}\r\n\r\n`,
    );
  });
}

/** One write at a time, which wakes a real agent loop and, of the watchers, one or all. */
async function measure(subject: Subject, wholeClass: boolean): Promise<void> {
  let awaited = 0;
  let arrived = () => {};
  const times = { watcher: 0, agent: 0 };
  const seen = (who: keyof typeof times, atMs = performance.now()) => {
    times[who] = atMs;
    if (--awaited === 0) arrived();
  };
  const sockets = [];
  for (let index = 0; index < watcherCount; index++) {
    const path = wholeClass ? "/v1/watch/bench" : `/v1/records/bench/r${index}/watch`;
    sockets.push(await openWatch(subject, path, () => seen("watcher")));
  }
  const workerData = { url: subject.dev.url, token: subject.dev.keys.detector };
  const agent = new Worker(new URL("waiting-agent.js", import.meta.url), { workerData });
  agent.on("message", (atMs: number) => seen("agent", atMs - performance.timeOrigin));
  const [write] = await subject.callers(1);
  const samples: Record<string, number[]> = {};
  for (let round = 0; round < warmUp + rounds; round++) {
    awaited = (wholeClass ? watcherCount : 1) + 1;
    const delivered = new Promise<void>((resolve) => {
      arrived = resolve;
    });
    const sentMs = performance.now();
    await write?.(
      `/v1/records/bench/r${round % watcherCount}/writes`,
      '{"op":"append","field":"notes","entry":"x"}',
    );
    const acknowledgedMs = performance.now();
    await delivered;
    const measured = {
      "acknowledgement to the agent's decide": times.agent - acknowledgedMs,
      "request to the agent's decide": times.agent - sentMs,
      "request to the last watcher": times.watcher - sentMs,
    };
    // The agent's acknowledgement goes to the watchers too.
    await sleep(wholeClass ? 25 : 3);
    for (const [name, ms] of round < warmUp ? [] : Object.entries(measured)) {
      samples[name] = [...(samples[name] ?? []), ms];
    }
  }
  await agent.terminate();
  for (const socket of sockets) socket.destroy();
  console.log(
    `${watcherCount} watchers, ${wholeClass ? "all of the whole class" : "each of a record"}`,
  );
  for (const [name, values] of Object.entries(samples)) {
    const [p50, p99] = [0.5, 0.99].map((share) => percentile(values, share).toFixed(1));
    console.log(`  ${name}: p50 ${p50} ms, p99 ${p99} ms`);
  }
}

export async function watchers(): Promise<void> {
  for (const wholeClass of [false, true])
    await Subject.use((subject) => measure(subject, wholeClass));
}
