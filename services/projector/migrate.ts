import { hash, randomBytes } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { readMigrationFiles } from "drizzle-orm/migrator";
import pg from "pg";
import { streamNames } from "../../schemas/envelope.ts";
import { inTransaction } from "../../streams/index.ts";
import { liveSchema, type ReaderLogin, readSetting, settingsTable } from "../runtime/database.ts";
import { packagePath } from "../runtime/package.ts";

/** Brings a schema's tables up to date. Drizzle's own runner cannot aim at a chosen schema. */
export async function migrateTables(client: pg.ClientBase, schema: string): Promise<void> {
  await client.query(`
    CREATE SCHEMA IF NOT EXISTS ${schema};
    SET LOCAL search_path = ${schema};
    CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY)`);
  const applied = (await client.query("SELECT FROM migrations")).rowCount ?? 0;
  const migrations = readMigrationFiles({ migrationsFolder: packagePath("migrations") });
  if (applied > migrations.length) {
    throw new Error("a newer fleetlog made these read models; upgrade, or run fleetlog rebuild");
  }
  for (const [number, { sql }] of [...migrations.entries()].slice(applied)) {
    for (const statement of sql) await client.query(statement);
    await client.query("INSERT INTO migrations VALUES ($1)", [number]);
  }
  // Looked for first, because ON CONFLICT would wait for a projector's open transaction.
  await client.query(
    `INSERT INTO checkpoints (stream, log_id, sequence, commit_id)
     SELECT wanted, '', 0, '' FROM unnest($1::text[]) AS wanted
     WHERE wanted NOT IN (SELECT stream FROM checkpoints)`,
    [streamNames],
  );
}

async function writeSetting(client: pg.ClientBase, name: string, value: unknown): Promise<void> {
  await client.query(
    `INSERT INTO ${settingsTable} VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`,
    [name, JSON.stringify(value)],
  );
}

/** Points the views at the live tables; unless `always`, only if they are missing or changed. */
export async function ensureViews(client: pg.ClientBase, always: boolean): Promise<void> {
  const folder = packagePath("migrations", "views");
  const files = (await readdir(folder)).sort().map((name) => readFile(join(folder, name), "utf8"));
  const script = (await Promise.all(files)).join("\n");
  const views = Array.from(script.matchAll(/^CREATE OR REPLACE VIEW (\S+)/gm), ([, name]) => name);
  const digest = hash("sha256", script);
  const missing = "SELECT FROM unnest($1::text[]) AS name WHERE to_regclass(name) IS NULL";
  const complete = (await client.query(missing, [views])).rowCount === 0;
  if (always || !complete || (await readSetting(client, "views")) !== digest) {
    await client.query(script);
    await writeSetting(client, "views", digest);
  }
  const reader = await readSetting<ReaderLogin>(client, "reader");
  if (!reader) return;
  await client.query(`GRANT SELECT ON ${views.join(", ")} TO ${pg.escapeIdentifier(reader.role)}`);
}

/** The login for queries. It owns nothing, and is granted nothing but the views. */
async function ensureReader(client: pg.ClientBase): Promise<void> {
  const stored = await readSetting<ReaderLogin>(client, "reader");
  const { rows } = await client.query<{ name: string }>("SELECT current_database() AS name");
  const database = rows[0]?.name ?? "";
  const login = stored ?? {
    role: `${database.slice(0, 56)}_reader`,
    password: randomBytes(24).toString("hex"),
  };
  const found = await client.query("SELECT FROM pg_roles WHERE rolname = $1", [login.role]);
  if (stored && found.rowCount === 1) return;
  const role = pg.escapeIdentifier(login.role);
  await client.query(`
    ${found.rowCount === 1 ? "ALTER" : "CREATE"} ROLE ${role}
      LOGIN CONNECTION LIMIT 40 PASSWORD ${pg.escapeLiteral(login.password)};
    ALTER ROLE ${role} SET default_transaction_read_only = on;
    ALTER ROLE ${role} SET statement_timeout = '60s';
    ALTER ROLE ${role} SET idle_in_transaction_session_timeout = '60s';
    GRANT CONNECT ON DATABASE ${pg.escapeIdentifier(database)} TO ${role};
    GRANT USAGE ON SCHEMA public TO ${role};
    REVOKE TEMPORARY ON DATABASE ${pg.escapeIdentifier(database)} FROM PUBLIC;
    REVOKE CREATE ON SCHEMA public FROM PUBLIC`);
  await writeSetting(client, "reader", login);
}

/** Held by whoever changes the schema, so that replicas may start together. */
export async function lockSchema(client: pg.ClientBase): Promise<void> {
  await client.query(`
    SELECT pg_advisory_xact_lock(hashtext('fleetlog schema'));
    CREATE SCHEMA IF NOT EXISTS ${settingsTable.split(".")[0]};
    CREATE TABLE IF NOT EXISTS ${settingsTable} (name text PRIMARY KEY, value jsonb NOT NULL)`);
  await ensureReader(client);
}

export function migrate(pool: pg.Pool): Promise<void> {
  return inTransaction(pool, async (client) => {
    await lockSchema(client);
    await migrateTables(client, liveSchema);
    await ensureViews(client, false);
  });
}
