import type { ClassSpec } from "../../schemas/classes.ts";
import type { HistoryEntry, RecordView } from "../../schemas/record-views.ts";
import type { Timeline, Why } from "../../schemas/timeline.ts";
import type { Story } from "../../services/forensics/timeline/timeline.ts";
import { type Common, connect } from "../cli/program.ts";
import type { Client } from "../client/client.ts";
import { recordPath } from "../client/record-path.ts";
import type { Call } from "../client/transport.ts";

type Query = NonNullable<Call["query"]>;

/** The past, as the server or an exported file tells it. */
export interface Archive {
  timeline(record: string, filter: Query): Promise<Story & Partial<Timeline>>;
  why(query: Query): Promise<Why>;
  /** Without `at`, as it is now. */
  past(record: string, at: string | undefined): Promise<RecordView>;
  history(record: string): Promise<HistoryEntry[]>;
  /** Of the record's class, with every field and role. */
  spec(record: string): Promise<ClassSpec>;
}

export interface SourceOptions extends Common {
  file?: string;
}

export const fileOption = ["--file <export>", "read a file from fleetlog export, offline"] as const;

function online(client: Client): Archive {
  return {
    timeline: (record, query) => client.call({ path: `/v1/timeline/${recordPath(record)}`, query }),
    why: (query) => client.call({ path: "/v1/why", query }),
    past: (record, at) =>
      at === undefined
        ? client.get(record)
        : client.call({ path: `/v1/records/${recordPath(record)}/past`, query: { at } }),
    history: (record) => Array.fromAsync(client.history(record)),
    async spec(record) {
      const { spec, whole } = await client.getClass(record.split("/")[0] ?? "");
      if (whole) return spec;
      throw new Error("verify needs a key that may read every field");
    },
  };
}

export async function archiveOf(options: SourceOptions): Promise<Archive> {
  if (options.file === undefined) return online(connect(options));
  return new (await import("./offline.ts")).Offline(options.file);
}
