import { spawn } from "node:child_process";
import { once } from "node:events";
import { chown, mkdir, open, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import pg from "pg";
import { isRoot } from "./cache.ts";
import { Daemon } from "./daemon.ts";
import type { PrivateServer, ServerOptions } from "./nats.ts";
import type { PostgresBinaries } from "./postgres-binary.ts";

const settings = {
  listen_addresses: "127.0.0.1",
  unix_socket_directories: "",
  max_connections: "200",
  shared_buffers: "256MB",
  maintenance_work_mem: "128MB",
  max_wal_size: "2GB",
  wal_level: "minimal",
  max_wal_senders: "0",
  jit: "off",
};

/** A Postgres on loopback, with an empty database named `fleetlog`. */
export async function startPostgres(
  binaries: PostgresBinaries,
  options: ServerOptions,
): Promise<PrivateServer> {
  const { folder, port, password, onCrash } = options;
  const home = join(folder, "postgres");
  // Under root it runs as a user who may be unable to enter the folders above its own. A
  // descriptor leads straight there, so that their permissions need not change.
  const homeToPostgres = isRoot && process.platform === "linux" ? "/proc/self/fd/3" : home;
  // By major version: after an upgrade it starts empty, and is filled again from the log.
  const data = `data-${binaries.major}`;
  const urlOf = (database: string) =>
    `postgres://fleetlog:${password}@127.0.0.1:${port}/${database}`;
  const daemon = new Daemon({
    name: "postgres",
    folder,
    command: join(binaries.folder, "postgres"),
    args: [
      ...["-D", join(homeToPostgres, data), "-p", String(port)],
      ...Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]),
    ],
    options: binaries.options,
    passFolder: home,
    onCrash,
    async prepare() {
      const exists = await readFile(join(home, data, "PG_VERSION")).catch(() => undefined);
      if (!exists) await initialise(binaries, { home, homeToPostgres, data, password });
      // No earlier server is left, but Postgres would take a reused pid for one.
      await rm(join(home, data, "postmaster.pid"), { force: true });
    },
    probe: () => ensureDatabase(urlOf("postgres")),
  });
  await daemon.start();
  return { url: urlOf("fleetlog"), daemon };
}

async function initialise(
  { folder, options }: PostgresBinaries,
  place: { home: string; homeToPostgres: string; data: string; password: string },
): Promise<void> {
  const { home, homeToPostgres, data, password } = place;
  const partial = `partial-${process.pid}`;
  await mkdir(home, { recursive: true, mode: 0o700 });
  await rm(join(home, partial), { recursive: true, force: true });
  await writeFile(join(home, "password"), password, { mode: 0o600 });
  if (options.uid !== undefined && options.gid !== undefined) {
    for (const path of [home, join(home, "password")]) await chown(path, options.uid, options.gid);
  }
  const passed = await open(home, "r");
  try {
    const initdb = spawn(
      join(folder, "initdb"),
      [
        ...["-D", join(homeToPostgres, partial), "--pwfile", join(homeToPostgres, "password")],
        ...["--username=fleetlog", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"],
      ],
      { ...options, stdio: ["ignore", "ignore", "pipe", passed.fd] },
    );
    const [errors, [code]] = await Promise.all([
      initdb.stderr && text(initdb.stderr),
      once(initdb, "exit"),
    ]);
    if (code !== 0) throw new Error(`initdb failed: ${errors?.trim()}`);
  } finally {
    await passed.close();
    await rm(join(home, "password"));
  }
  await rm(join(home, data), { recursive: true, force: true });
  await rename(join(home, partial), join(home, data));
}

async function ensureDatabase(url: string): Promise<void> {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 2000 });
  client.on("error", () => {});
  await client.connect();
  try {
    const found = await client.query("SELECT FROM pg_database WHERE datname = 'fleetlog'");
    if (found.rowCount === 0) await client.query("CREATE DATABASE fleetlog");
  } finally {
    await client.end();
  }
}
