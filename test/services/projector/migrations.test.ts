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
});
