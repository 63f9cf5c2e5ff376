import { type Assignment, executorReported, type News, type Report } from "../../schemas/chat.ts";
import { Appender, askBus, type Log, subjectOf } from "../../streams/index.ts";
import { redactJson } from "./redaction.ts";

/** The longest that a request is kept waiting for something to tell. */
export const pollMs = 2000;
const maxReportBytes = 480_000;

export interface Poll {
  poll: string;
  repeated: boolean;
  /** If the executor dies, the task may be started again: it will go on where it was. */
  resumable?: boolean;
}

/** What an executor needs of the gateway, in this process or over the bus. Each may be repeated. */
export interface Port {
  /** A task to run, if there is one soon. */
  next(request: Poll): Promise<Assignment | undefined>;
  /** Keeps the lease, and tells of the user's messages after the first `heard`. */
  sync(request: { task: string; run: number; heard: number }): Promise<News>;
  report(id: string, report: Report): Promise<unknown>;
}

export function appendReport(appender: Appender, executor: string, id: string, report: Report) {
  const whole = JSON.stringify(report);
  // A worker may not use the object store. JSON makes up to six bytes of a character.
  const cut = () => ({
    ...report,
    text: `${report.text?.slice(0, maxReportBytes / 6) ?? ""} … (cut short)`,
    structured: undefined,
  });
  const data = redactJson(Buffer.byteLength(whole) <= maxReportBytes ? JSON.parse(whole) : cut());
  const about = {
    source: "executor",
    type: executorReported,
    actor: `executor:${executor}`,
    correlationid: report.task,
  };
  return appender.append(subjectOf("CHAT", "executor", executor), { id, ...about, data });
}

/** The gateway, as the worker of this name reaches it over the bus. */
export function busPort(log: Log, name: string): Port {
  const appender = new Appender(log, "CHAT");
  const timeoutMs = 2 * pollMs;
  return {
    next: (request) => askBus(log, name, "next", request, timeoutMs),
    sync: (request) => askBus(log, name, "sync", request, timeoutMs),
    report: (id, report) => appendReport(appender, name, id, report),
  };
}
