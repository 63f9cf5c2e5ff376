import { parentPort, workerData } from "node:worker_threads";
import { Agent, Client, run } from "../client/index.ts";

// In a thread of its own, as it would be in a process of its own: it reports when it is woken.

const decide = () => {
  parentPort?.postMessage(performance.timeOrigin + performance.now());
  return [];
};
const client = new Client(workerData.url, { token: workerData.token });
const options = { className: "bench", concurrency: 4, signal: new AbortController().signal };
await run(new Agent({ reads: ["notes"], writes: [], decide }), client, options);
