import { hash } from "node:crypto";
import type { ClassSpec } from "../../schemas/classes.ts";
import type { FieldView, RecordView } from "../../schemas/record-views.ts";
import type { Write } from "../../schemas/writes.ts";

export interface DecideContext {
  record: RecordView;
  /** The same each time this decision is made, in any copy: use it to make effects idempotent. */
  key: string;
  /** Fires when a premise moves, the lease is lost or the loop stops. Throw to stop early. */
  signal: AbortSignal;
  /** Saves progress now, for whichever copy goes on after a crash. */
  checkpoint(sections: Record<string, unknown>): Promise<void>;
}

/** The loop fills in `based_on` and `expected_version`. */
export type AgentWrite = Extract<Write, { op: "set" | "append" | "checkpoint" }>;

export type Decide = (
  fields: Record<string, FieldView>,
  context: DecideContext,
) => AgentWrite[] | undefined | Promise<AgentWrite[] | undefined>;

export class Agent {
  readonly decide: Decide;
  /** Its premises: it runs when one of these changes, and its writes cite them all. */
  readonly reads: readonly string[];
  readonly writes: readonly string[];

  constructor({ decide, reads, writes }: Pick<Agent, "decide" | "reads" | "writes">) {
    if (reads.length === 0) throw new Error("an agent needs a field to read");
    this.decide = decide;
    this.reads = reads;
    this.writes = writes;
  }
}

/** An agent at work on one class. */
export interface Post {
  agent: Agent;
  spec: ClassSpec;
  identity: string;
  claimField?: string;
}

export function versionOf(record: RecordView, field: string): number {
  return record.fields[field]?.version ?? 0;
}

function premisesOf({ agent }: Post, record: RecordView): string[] {
  return agent.reads.map((field) => `${field}@${versionOf(record, field)}`);
}

/** The field under which the server keeps what this agent has handled. */
function ackFieldOf({ agent, claimField }: Post): string | undefined {
  return claimField ?? agent.writes[0];
}

/** Whether a field that the agent reads has a version that it has not handled. */
export function hasNews(post: Post, record: RecordView): boolean {
  const handled = record.acks?.[ackFieldOf(post) ?? "ack"] ?? [];
  return premisesOf(post, record).some((one) => !one.endsWith("@0") && !handled.includes(one));
}

export function decisionKey(post: Post, record: RecordView): string {
  const who = post.claimField ?? `${post.identity} ${ackFieldOf(post) ?? "ack"}`;
  return hash("sha256", [record.record, who, ...premisesOf(post, record)].join("\n")).slice(0, 32);
}

/** The decision's writes with their premises, then the acknowledgement and the release. */
export function requestFor(
  post: Post,
  record: RecordView,
  decided: readonly AgentWrite[],
  token: number | undefined,
): Write[] {
  const { agent, claimField, spec } = post;
  const claim = claimField && token !== undefined ? { field: claimField, token } : undefined;
  const premises = [
    ...premisesOf(post, record),
    ...(claim ? [`${claim.field}@${claim.token}`] : []),
  ];
  const versions = new Map<string, number>();
  const current = (field: string) => versions.get(field) ?? versionOf(record, field);
  const writes = decided.map((write): Write => {
    const cited = { ...write, based_on: [...premises, ...(write.based_on ?? [])] };
    if (cited.op === "checkpoint") return cited;
    if (!["set", "append"].includes(cited.op) || !agent.writes.includes(cited.field)) {
      throw new Error(
        `the agent may set or append to ${agent.writes.join(", ") || "nothing"}, but tried to ${cited.op} ${cited.field}`,
      );
    }
    const declared = spec.fields[cited.field];
    if (declared && "mode" in declared && declared.mode === "versioned") {
      cited.expected_version ??= current(cited.field);
    }
    versions.set(cited.field, current(cited.field) + 1);
    return cited;
  });
  // With its own writes counted in, so that an agent does not wake itself.
  const handled = agent.reads.map((field) => `${field}@${current(field)}`);
  writes.push({ op: "ack", field: ackFieldOf(post), based_on: handled });
  if (claim) writes.push({ op: "release", field: claim.field, expected_version: claim.token });
  return writes;
}
