export type { FieldView, HistoryEntry, RecordView } from "../../schemas/record-views.ts";
export type { Moved, Write, Written } from "../../schemas/writes.ts";
export { Client, type Filters, type WriteOptions } from "./client.ts";
export { ApiError, type ClientOptions } from "./transport.ts";
export type { WatchOptions } from "./watch.ts";
