import { on } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import type { Spot } from "../schemas/masks.ts";
import { itemOf } from "./batch.ts";
import type { Commit } from "./commit.ts";
import { currentMasks, type Masks, masksOf } from "./masks.ts";
import { withPayload } from "./payloads.ts";
import { type Projection, readCheckpoint } from "./projection.ts";
import { getCommit } from "./read.ts";
import { correctRow, type RowChange } from "./rows.ts";
import { inTransaction, lookUp } from "./transaction.ts";

const pollMs = 20;

type Models = Omit<Projection, "stream">;

async function lastApplied({ pool, schema }: Omit<Models, "projectors">): Promise<number> {
  const query = `SELECT coalesce(max(sequence), 0)::float8 AS sequence FROM ${schema}.mask_rows`;
  return (await lookUp<{ sequence: number }>(pool, query, []))?.sequence ?? 0;
}

/** Whether the read models may still hold something that is masked. */
export async function masksAreBehind(models: Omit<Models, "projectors">): Promise<boolean> {
  const { sequence } = await currentMasks(models.log);
  return sequence > 0 && (await lastApplied(models)) < sequence;
}

/** Takes out of the read models what was projected before it was masked, until `signal` fires. */
export async function followMasks(models: Models, signal: AbortSignal): Promise<void> {
  const masks = await currentMasks(models.log);
  const added = on(masks, "added", { signal });
  for (;;) {
    await applyMasks(models, masks.all, signal);
    await added.next();
  }
}

export async function applyMasks(models: Models, due: Masks["all"], signal: AbortSignal) {
  if (due.length === 0) return;
  const masks = await masksOf(models.log);
  const last = await lastApplied(models);
  for (const { sequence, spots } of due.filter((mask) => mask.sequence > last)) {
    await untilProjected(models, spots, signal);
    await inTransaction(models.pool, async (client) => {
      // Waits out a rebuild's swap, which would take these tables away with the correction.
      await client.query(`LOCK ${models.schema}.checkpoints IN ROW SHARE MODE`);
      const claim = `INSERT INTO ${models.schema}.mask_rows VALUES ($1) ON CONFLICT DO NOTHING`;
      if ((await client.query(claim, [sequence])).rowCount === 0) return;
      const earlier = masks.before(sequence);
      for (const spot of spots) await correct(client, models, spot, earlier, masks);
    });
  }
}

/** A batch that was read before the mask came may still be on its way to Postgres. */
async function untilProjected(models: Models, spots: Spot[], signal: AbortSignal): Promise<void> {
  for (const { stream, sequence } of new Map(spots.map((spot) => [spot.stream, spot])).values()) {
    while ((await readCheckpoint({ ...models, stream })).sequence < sequence) {
      // One that has expired will never be.
      if (!(await getCommit(models.log, stream, sequence))) break;
      await sleep(pollMs, undefined, { signal });
    }
  }
}

/** Projects the commit as it was and as it is. So it is right for any projector's table. */
async function correct(client: pg.ClientBase, models: Models, spot: Spot, was: Masks, is: Masks) {
  const commit = await getCommit(models.log, spot.stream, spot.sequence);
  if (!commit) return;
  const before = await changesOf(models, commit, was);
  const after = await changesOf(models, commit, is);
  for (const [index, changes] of before.entries()) {
    for (const [place, change] of changes.entries()) {
      const wanted = after[index]?.[place];
      if (wanted?.table === change.table) await correctRow(client, models.schema, change, wanted);
    }
  }
}

async function changesOf({ log, projectors }: Models, commit: Commit, masks: Masks) {
  const changes: RowChange[][] = [];
  for (const [index, stored] of commit.under(masks).decode().entries()) {
    const event = stored instanceof Error ? stored : await withPayload(log, stored, masks);
    changes.push(itemOf(commit, index, event, projectors).changes);
  }
  return changes;
}
