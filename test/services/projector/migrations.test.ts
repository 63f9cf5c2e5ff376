import assert from "node:assert/strict";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { migrate } from "../../../services/projector/migrate.ts";
import { openDatabase, readerUrl } from "../../../services/runtime/database.ts";
import { packagePath } from "../../../services/runtime/package.ts";
import { times } from "../../support/eventually.ts";
import { cleanup, logger, query, testDatabase } from "../../support/servers.ts";

describe("migrations", () => {
  const defer = cleanup();

  it("are applied once, with no failure, when replicas start together", async () => {
    const url = await testDatabase();
    const replicas = times(8, () => openDatabase(url, logger));
    defer(() => Promise.all(replicas.map(({ pool }) => pool.end())));
    await Promise.all(replicas.map(({ pool }) => pool.query("select 1")));
    await Promise.all(replicas.map(({ pool }) => migrate(pool)));
    assert.deepEqual(
      await query(url, "select number from fleetlog.migrations order by number"),
      readMigrationFiles({ migrationsFolder: packagePath("migrations") }).map((_, number) => ({
        number,
      })),
    );
    assert.deepEqual(await query(await readerUrl(replicas[0]), "select from events"), []);
  });

  it("give views that look rows up, also before Postgres has statistics", async () => {
    const url = await testDatabase();
    const { pool } = openDatabase(url, logger);
    defer(() => pool.end());
    await migrate(pool);
    const events = 50_000;
    await pool.query(`
      alter table fleetlog.event_rows set (autovacuum_enabled = false);
      insert into fleetlog.event_rows (sequence, index, time, stream, id, type, subject, actor, record, causation_id)
      select n, 0, now(), 'CHAT', n, case when n <= 20 then 'fleetlog.chat.message.v1' else 'other' end,
             'chat.slack', 'a', 'class/' || n, 'cause' || n
      from generate_series(1, ${events}) n`);
    const passedOver = (node) =>
      (node["Rows Removed by Filter"] ?? 0) * node["Actual Loops"] +
      (node.Plans ?? []).reduce((sum, child) => sum + passedOver(child), 0);
    for (const { viewname } of await query(
      url,
      "select * from pg_views where schemaname = 'public'",
    )) {
      const [row] = await query(url, `explain (analyze, format json) select * from ${viewname}`);
      assert.ok(passedOver(row["QUERY PLAN"][0].Plan) <= 4 * events, viewname);
    }
  });
});
