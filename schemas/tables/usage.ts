import { pgTable, primaryKey } from "drizzle-orm/pg-core";
import { name, position } from "./columns.ts";

/** An event that counts towards a figure. Each figure's events are all of one stream. */
export const usageRows = pgTable(
  "usage_rows",
  { figure: name().notNull(), ...position },
  (table) => [primaryKey({ columns: [table.figure, table.sequence, table.index] })],
);
