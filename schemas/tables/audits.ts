import { sql } from "drizzle-orm";
import { index, pgTable, primaryKey, text } from "drizzle-orm/pg-core";
import { instant, name, position } from "./columns.ts";

/** A row for each change of a finding. It counts once its report has a row in `audit_run_rows`. */
export const findingRows = pgTable(
  "finding_rows",
  {
    audit: name().notNull(),
    finding: name().notNull(),
    reported_at: instant().notNull(),
    first_seen: instant().notNull(),
    last_seen: instant(),
    status: name().notNull(),
    severity: name().notNull(),
    check_name: name().notNull(),
    cluster: name(),
    namespace: name(),
    workload: name(),
    ...position,
  },
  (table) => [
    primaryKey({ columns: [table.finding, table.audit, table.reported_at] }),
    index().on(table.cluster, table.namespace),
    index().on(table.workload).where(sql`workload IS NOT NULL`),
    index().on(table.audit, table.status, table.severity),
  ],
);

export const auditRunRows = pgTable(
  "audit_run_rows",
  { audit: name().notNull(), reported_at: instant().notNull(), ...position },
  (table) => [primaryKey({ columns: [table.audit, table.reported_at] })],
);

export const ledgerRows = pgTable("ledger_rows", { audit: name().primaryKey(), url: text() });
