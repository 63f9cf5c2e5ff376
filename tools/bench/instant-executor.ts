import { workerData } from "node:worker_threads";
import { runExecutor } from "../client/executor.ts";

await runExecutor(({ text }) => text, { natsUrl: workerData, name: "bench", concurrency: 200 });
