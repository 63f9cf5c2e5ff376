import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { pino } from "pino";
import { Log } from "../../streams/index.ts";
import { freePort, newSecret } from "../../tools/dev/folder.ts";
import { startNats } from "../../tools/dev/nats.ts";
import { natsBinary } from "../../tools/dev/nats-binary.ts";
import { startPostgres } from "../../tools/dev/postgres.ts";
import { postgresBinaries } from "../../tools/dev/postgres-binary.ts";

export const logger = pino({ level: process.env.TEST_LOG ?? "silent" });

/** Things to undo, last first, after each test or after the whole `describe`. */
export function cleanup(hook = afterEach) {
  const steps = [];
  hook(async () => {
    for (const step of steps.splice(0).reverse()) await step();
  });
  return (step) => void steps.push(step);
}

export async function scratchFolder(defer) {
  const folder = await mkdtemp(join(tmpdir(), "fleetlog-test-"));
  defer(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

async function serverOptions(defer) {
  return { folder: await scratchFolder(defer), port: await freePort(), password: newSecret() };
}

let natsPath;

export async function testNats(defer, settings = {}) {
  natsPath ??= await natsBinary(console.log);
  const options = await serverOptions(defer);
  const nats = await startNats(natsPath, { ...options, settings });
  defer(() => nats.daemon.stop("SIGKILL"));
  return { ...nats, ...options };
}

export async function testPostgres(defer) {
  const postgres = await startPostgres(
    await postgresBinaries(console.log),
    await serverOptions(defer),
  );
  defer(() => postgres.daemon.stop("SIGQUIT"));
  return postgres;
}

export async function query(url, text, values?) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

let databases = 0;

/** An empty database, owned by a role that is not a superuser, as on a managed Postgres. */
export async function testDatabase() {
  const server = process.env.TEST_POSTGRES_URL;
  const name = `test_${process.pid}_${++databases}`;
  const url = new URL(server);
  await query(server, `CREATE ROLE ${name} LOGIN CREATEROLE PASSWORD '${url.password}'`);
  await query(server, `CREATE DATABASE ${name} OWNER ${name}`);
  return Object.assign(url, { username: name, pathname: name }).href;
}

export async function openLog(defer, url, streams = {}, options = {}) {
  const log = new Log({ url, replicas: 1, streams, ...options }, logger);
  defer(() => log.close());
  await log.nextSession(AbortSignal.timeout(20_000));
  return log;
}
