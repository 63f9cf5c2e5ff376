import { once } from "node:events";
import { pino } from "pino";
import { configFromEnvironment } from "../../schemas/config.ts";
import { loadVariables } from "../../services/runtime/configuration.ts";
import { tuneHeap } from "../../services/runtime/heap.ts";
import { startHost } from "../../services/runtime/host.ts";
import { Client } from "../client/client.ts";
import { type DevFile, devFilePath, devFolder } from "../dev/dev-file.ts";
import type { ServiceName } from "../service-names.ts";
import { loadServices } from "../services.ts";
import { inert, note } from "./output.ts";
import { stopSignal } from "./program.ts";

tuneHeap();

async function until(stop: AbortSignal): Promise<void> {
  if (!stop.aborted) await once(stop, "abort");
}

export async function serve(names: ServiceName[], options: { port?: number }): Promise<void> {
  const stop = stopSignal();
  const variables = await loadVariables();
  const config = configFromEnvironment({
    ...variables,
    FLEETLOG_PORT: options.port?.toString() ?? variables.FLEETLOG_PORT,
  });
  const logger = pino({ level: config.logLevel });
  const services = await loadServices(names.length > 0 ? names : undefined);
  const host = await startHost(config, logger, { ...services, trailOutput: process.stdout });
  logger.info({ url: host.url, metricsUrl: host.metricsUrl }, "listening");
  await until(stop);
  logger.info("draining");
  await host.stop();
  // Whatever a server that stopped answering still holds open is of no further use.
  process.exit();
}

export async function dev(options: {
  data?: string;
  port?: number;
  kubeconfig?: string;
  triage?: string;
  chat?: string;
  demo?: boolean;
}): Promise<void> {
  const signal = stopSignal();
  const { startDev } = await import("../dev/dev.ts");
  const say = (text: string) => console.log(inert(text));
  const forPeople = {
    write(line: string) {
      const { msg, err } = JSON.parse(line);
      note([msg, err?.stack].filter(Boolean).join("\n"));
    },
  };
  const logger = pino({ level: (await loadVariables()).FLEETLOG_LOG_LEVEL || "warn" }, forPeople);
  const folder = devFolder(options.data);
  const running = await startDev({ ...options, folder, logger, say, signal }).catch((error) =>
    signal.aborted ? undefined : Promise.reject(error),
  );
  if (!running) return;
  try {
    say(`fleetlog is ready at ${running.file.url}\nKeys and URLs are in ${devFilePath(folder)}\n`);
    const { playDemo } = await import("../dev/demo.ts");
    const record = options.demo ? await playDemo(running.file, say, signal) : undefined;
    const what = record ? "\nTo see why step 6 was refused, open the console" : "Open the console";
    say(`${what}, already signed in:\n  ${await consoleLink(running.file, record)}\n`);
    const prefix = `${options.data ? `FLEETLOG_DATA=${shellWord(folder)} ` : ""}npx`;
    const first = record
      ? `kslate history ${record}`
      : 'kslate write incidents/inc-1 symptoms "5xx at 12%" --as detector';
    say(`In another terminal, try:\n  ${prefix} ${first}`);
    say(`  ${prefix} fleetlog sql "select time, author, field, outcome from record_history"`);
    say("\nCtrl-C stops everything.");
    await until(signal);
  } finally {
    await running.stop();
  }
  process.exit();
}

/** The ticket is in the fragment, which a browser sends to no server. */
async function consoleLink({ url, keys }: DevFile, record?: string): Promise<string> {
  const admin = new Client(url, { token: keys.admin });
  const path = "/console/auth/links";
  const { ticket } = await admin.call<{ ticket: string }>({ method: "POST", path });
  return `${url}/console${record ? `/records/${record}` : ""}#link=${ticket}`;
}

function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
