import { streamNames } from "../../schemas/envelope.ts";
import { hasCode } from "../../schemas/errors.ts";
import { seedTypes } from "../../schemas/exports.ts";
import { checkedCheckpoint, headOf, inTransaction } from "../../streams/index.ts";
import { liveSchema } from "../runtime/database.ts";
import type { Job } from "./job.ts";
import { lockSchema, migrateTables } from "./migrate.ts";
import { tablesOf } from "./rebuild.ts";

/** Empties the read models of an empty install whose log an import has since replaced. */
export async function makeWayForImport({ log, pool }: Job): Promise<void> {
  if ((await headOf(log, "RECORDS")).imported === undefined) return;
  const checks = await Promise.allSettled(
    streamNames.map((stream) => checkedCheckpoint({ log, pool, schema: liveSchema, stream })),
  );
  const failures = checks.flatMap((check) => (check.status === "rejected" ? [check.reason] : []));
  if (failures.length === 0) return;
  if (!failures.some((error) => hasCode(error, "PROJECTION_DIVERGED"))) throw failures[0];
  await inTransaction(pool, async (client) => {
    await lockSchema(client);
    await client.query(`LOCK ${liveSchema}.checkpoints IN EXCLUSIVE MODE`);
    // Anything more may be the last copy of lost events, and is for a person to throw away.
    const more = `SELECT FROM ${liveSchema}.event_rows WHERE type <> ALL ($1) LIMIT 1`;
    if ((await client.query(more, [seedTypes])).rowCount !== 0) return;
    const tables = (await tablesOf(pool, liveSchema)).filter(
      (name) => !name.endsWith(".migrations"),
    );
    await client.query(`TRUNCATE ${tables.join(", ")}`);
    await migrateTables(client, liveSchema);
  });
}
