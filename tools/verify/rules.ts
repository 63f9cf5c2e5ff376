import type { ClassSpec, RoleSpec } from "../../schemas/classes.ts";
import type { HistoryEntry } from "../../schemas/record-views.ts";
import { Rights } from "../../services/records/rights.ts";

export interface Finding {
  rule: "no-premise" | "resubmitted" | "misuse" | "never-wrote" | "no-reaction";
  agent: string;
  position?: string;
  detail: string;
}

export interface Expectations {
  /** Roles or identities to check. Default: every role that writes or claims. */
  agents?: string[];
  /** Roles whose writes must cite a premise. */
  citing?: string[];
}

const misuses = [
  "FORBIDDEN",
  "UNKNOWN_FIELD",
  "INVALID_OPERATION",
  "INVALID_VALUE",
  "EVIDENCE_REQUIRED",
];

function isContent({ op }: HistoryEntry): boolean {
  return op === "set" || op === "append";
}

function writes(role: RoleSpec | undefined, field: string): boolean {
  return role !== undefined && (role.write.includes("*") || role.write.includes(field));
}

/** A record's history, with what the rules ask about each point in it. */
class Audit {
  readonly #roles = new Map<string, string[]>();

  constructor(
    readonly spec: ClassSpec,
    readonly history: readonly HistoryEntry[],
  ) {}

  rolesOf(identity: string): string[] {
    const caller = { identity, grants: [] };
    return this.#roles.getOrInsertComputed(identity, () => new Rights(this.spec, caller).roles);
  }

  is(identity: string, agent: string): boolean {
    return identity === agent || this.rolesOf(identity).includes(agent);
  }

  /** The roles by which the author may write the entry's field. */
  writingAs({ author, field }: HistoryEntry): string[] {
    return this.rolesOf(author).filter((role) => writes(this.spec.roles[role], field ?? ""));
  }

  /**
   * Roles that act or decide: they claim a task, or write a field that needs evidence. The others
   * report what they see. A class that marks none gives every role but the one that started it.
   */
  usualCiting(): string[] {
    const weighty = Object.entries(this.spec.fields)
      .filter(([, field]) => "evidence" in field && field.evidence === "required")
      .map(([name]) => name);
    const roles = Object.entries(this.spec.roles);
    const marked = roles.filter(
      ([, role]) => role.claim.length > 0 || weighty.some((field) => writes(role, field)),
    );
    if (marked.length > 0) return marked.map(([name]) => name);
    const starter = this.history.find(({ outcome }) => outcome === "accepted")?.author ?? "";
    return roles.map(([name]) => name).filter((name) => !this.is(starter, name));
  }

  /** Each entry, with the last accepted write to each field before it. */
  *steps(): Generator<[HistoryEntry, ReadonlyMap<string, HistoryEntry>]> {
    const fields = new Map<string, HistoryEntry>();
    for (const entry of this.history) {
      yield [entry, fields];
      if (entry.outcome === "accepted") fields.set(entry.field ?? "", entry);
    }
  }
}

function at({ author, position }: HistoryEntry, rule: Finding["rule"], detail: string): Finding {
  return { rule, agent: author, position, detail };
}

function* uncited(audit: Audit, citing: string[]): Generator<Finding> {
  for (const [entry, fields] of audit.steps()) {
    if (entry.outcome !== "accepted" || !isContent(entry)) continue;
    if (!audit.writingAs(entry).every((role) => citing.includes(role))) continue;
    if (![...fields.values()].some((one) => isContent(one) && one.author !== entry.author))
      continue;
    // A claim says who may act, not what the action rests on.
    const isPremise = (cited: string) =>
      audit.spec.fields[cited.split("@")[0] ?? ""]?.type !== "task";
    if (entry.based_on.some(isPremise)) continue;
    // The server does not check evidence, so a citation there counts only if it was current.
    const words: string[] = entry.evidence?.match(/[\w@-]+/g) ?? [];
    const current = [...fields]
      .map(([field, { version }]) => `${field}@${version}`)
      .filter(isPremise);
    if (current.some((cited) => words.includes(cited))) continue;
    yield at(entry, "no-premise", `wrote ${entry.field}@${entry.version} without based_on`);
  }
}

/** A repeat that is accepted was right to try, and a repeated claim is only waiting its turn. */
function* resubmitted({ history }: Audit): Generator<Finding> {
  const refused = new Map<string, string>();
  for (const entry of history) {
    if (["accepted", "ABORTED"].includes(entry.outcome)) continue;
    if (!isContent(entry) && entry.op !== "checkpoint") continue;
    const { author, op, field, value, based_on, expected_version, outcome, position } = entry;
    const request = JSON.stringify([author, op, field, value, based_on, expected_version, outcome]);
    const first = refused.get(request);
    if (first)
      yield at(entry, "resubmitted", `sent the write refused at ${first} again, unchanged`);
    else refused.set(request, position);
  }
}

function* misused(audit: Audit): Generator<Finding> {
  for (const [entry, fields] of audit.steps()) {
    const { op, field, outcome } = entry;
    if (misuses.includes(outcome) || (op === "checkpoint" && outcome === "INVALID_CHECKPOINT")) {
      yield at(entry, "misuse", `tried to ${op} ${field}: ${outcome}`);
    } else if (outcome === "VERSION_CONFLICT" && entry.expected_version === undefined) {
      yield at(entry, "misuse", `tried to overwrite ${field} without expected_version`);
    } else if (outcome === "accepted" && isContent(entry)) {
      const claims = audit.writingAs(entry).map((role) => audit.spec.roles[role]?.claim ?? []);
      if (claims.some((tasks) => tasks.length === 0)) continue;
      const mayClaim = (task: string) =>
        claims.flat().some((name) => name === task || name === "*");
      const held = [...fields].filter(([task, { expires_at }]) => expires_at && mayClaim(task));
      const [task, holder] = held[0] ?? [];
      if (!holder || held.some(([, { author }]) => author === entry.author)) continue;
      yield at(entry, "misuse", `wrote ${field} while ${holder.author} held ${task}`);
    }
  }
}

function* silent(audit: Audit, agents: string[]): Generator<Finding> {
  const wrote = audit.history.filter(
    (entry) => entry.outcome === "accepted" && (isContent(entry) || entry.op === "checkpoint"),
  );
  for (const agent of agents) {
    const onlyClaims = audit.spec.roles[agent]?.write.length === 0;
    const counted = onlyClaims
      ? audit.history.filter(({ outcome }) => outcome === "accepted")
      : wrote;
    if (counted.some(({ author }) => audit.is(author, agent))) continue;
    yield { rule: "never-wrote", agent, detail: "has no accepted write in this record" };
  }
}

/** Pure: what a record's history shows its agents to have done wrong. */
export function verify(
  spec: ClassSpec,
  history: readonly HistoryEntry[],
  { agents, citing }: Expectations = {},
): Finding[] {
  const unknown = [...(agents ?? []).filter((name) => !name.includes(":")), ...(citing ?? [])].find(
    (name) => !Object.hasOwn(spec.roles, name),
  );
  if (unknown)
    throw new Error(
      `there is no role ${unknown}; the class has ${Object.keys(spec.roles).join(", ")}`,
    );
  const audit = new Audit(spec, history);
  const working = Object.entries(spec.roles)
    .filter(([, role]) => role.write.length + role.claim.length > 0)
    .map(([name]) => name);
  const found = [
    ...uncited(audit, citing ?? audit.usualCiting()),
    ...resubmitted(audit),
    ...misused(audit),
  ];
  const chosen = found.filter(({ agent }) => agents?.some((name) => audit.is(agent, name)) ?? true);
  return [...chosen, ...silent(audit, agents ?? working)];
}

/** Whether the author is one of the agents named, by identity or by role. */
export function isAmong(spec: ClassSpec, author: string, agents: string[] | undefined): boolean {
  return agents?.some((agent) => new Audit(spec, []).is(author, agent)) ?? true;
}
