export type { FieldView, HistoryEntry, RecordView } from "../../schemas/record-views.ts";
export type { Moved, Write, Written } from "../../schemas/writes.ts";
export { Agent, type AgentWrite, type Decide, type DecideContext } from "./agent.ts";
export { Client, type Filters, type WriteOptions } from "./client.ts";
export type { CycleOptions, Outcome } from "./cycle.ts";
export { type RunOptions, run, runOnce } from "./run.ts";
export { ApiError, type ClientOptions } from "./transport.ts";
export type { WatchOptions } from "./watch.ts";
