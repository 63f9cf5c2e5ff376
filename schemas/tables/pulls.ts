import { index, integer, pgTable, primaryKey, text } from "drizzle-orm/pg-core";
import { instant, name } from "./columns.ts";

/** A pull request as one event showed it. The row of the highest rank is its present. */
export const pullRows = pgTable(
  "pull_rows",
  {
    /** `owner/name#number`, in lower case. */
    pull: name().notNull(),
    rank: name().notNull(),
    stream: name().notNull(),
    event_id: name().notNull(),
    repository: name().notNull(),
    number: integer().notNull(),
    state: name().notNull(),
    url: text().notNull(),
    author: name().notNull(),
    branch: name().notNull(),
    base: name().notNull(),
    revision: name().notNull(),
    merge_revision: name(),
    created_at: instant().notNull(),
    updated_at: instant().notNull(),
    closed_at: instant(),
    merged_at: instant(),
  },
  (table) => [
    primaryKey({ columns: [table.pull, table.rank] }),
    index().on(table.repository, table.number),
    index().on(table.state, table.updated_at),
    index().on(table.merged_at),
  ],
);
