import { bigint, customType, integer, timestamp } from "drizzle-orm/pg-core";

/** Identifiers compare by byte, which makes their indexes several times cheaper to fill. */
export const name = customType<{ data: string }>({ dataType: () => 'text COLLATE "C"' });
export const instant = () => timestamp({ withTimezone: true, mode: "string" });
export const counter = () => bigint({ mode: "number" });

export const position = { sequence: counter().notNull(), index: integer().notNull() };
