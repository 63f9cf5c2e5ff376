import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { runExecutor } from "../../../tools/client/executor.ts";
import { eventually } from "../eventually.ts";
import { logger, scratchFolder } from "../servers.ts";

export async function chatFile(defer, config) {
  const file = join(await scratchFolder(defer), "chat.yaml");
  await writeFile(file, JSON.stringify(config));
  return file;
}

/** A worker on the bus. Each job waits in `jobs` for the test to `finish` it, unless `handler` is given. */
export function startWorker(defer, natsUrl, handler?, options = {}) {
  const jobs = [];
  const stop = new AbortController();
  const hold = (job) =>
    new Promise((finish) => {
      jobs.push(Object.assign(job, { finish }));
      stop.signal.addEventListener("abort", () => finish("test over"));
    });
  const running = runExecutor(handler ?? hold, {
    natsUrl,
    name: "worker",
    concurrency: 4,
    logger,
    signal: stop.signal,
    ...options,
  });
  // Its last request is answered when the gateway stops, so it is not waited for.
  running.catch(() => {});
  defer(() => stop.abort());
  return { jobs, next: () => eventually(() => jobs.shift() ?? assert.fail("no job yet")) };
}

export function metricBecomes(host, series, value) {
  return eventually(async () => {
    const lines = (await (await fetch(host.metricsUrl)).text()).split("\n");
    assert.ok(
      Number(
        lines
          .find((line) => line.startsWith(`${series} `))
          ?.split(" ")
          .at(-1),
      ) >= value,
      series,
    );
  });
}
