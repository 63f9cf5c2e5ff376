import {
  ackField,
  checkpointField,
  closingCondition,
  type FieldSpec,
  whyNotAllowed,
} from "../../schemas/classes.ts";
import { own } from "../../schemas/json.ts";
import { type Premise, parsePremise } from "../../schemas/names.ts";
import type { Change, Content, Refusal } from "../../schemas/record-events.ts";
import { after, durationMs } from "../../schemas/time.ts";
import type { Write } from "../../schemas/writes.ts";
import { ackScope, isHandled } from "./acks.ts";
import { movedPremises, type Surroundings } from "./premises.ts";
import type { Rights } from "./rights.ts";
import { type FieldState, fieldOf, sizeOf } from "./state.ts";

export const maxFieldBytes = 32 * 1024 * 1024;

/** One write, with all that its rules look at. */
interface Case {
  write: Write;
  content: Content;
  premises: Premise[];
  rights: Rights;
  around: Surroundings;
  spec: FieldSpec | undefined;
  current: FieldState | undefined;
}

type Objection = Omit<Refusal, "field"> | undefined;

export function contentOf(write: Write): Content {
  const { op, based_on } = write;
  const value =
    op === "set"
      ? write.value
      : op === "append"
        ? write.entry
        : op === "checkpoint"
          ? write.sections
          : undefined;
  return {
    field: op === "ack" ? ackField : (write.field ?? checkpointField),
    scope: op === "ack" ? write.field : undefined,
    op,
    value,
    expected_version: "expected_version" in write ? write.expected_version : undefined,
    based_on: based_on?.length ? [...new Set(based_on)] : undefined,
    evidence: write.evidence?.trim() ? write.evidence : undefined,
  };
}

function rightsAllow({ write: { field, op }, premises, rights }: Case): Objection {
  if (op === "checkpoint" || field === undefined) {
    if (rights.workingRoles.length === 0) {
      return { error: "FORBIDDEN", message: `${rights.holder} has no role that may write` };
    }
  } else if (!rights.mayChange(field)) {
    return rights.denial(field, ["claim", "renew", "release"].includes(op) ? "claim" : "write");
  }
  const unreachable = premises.find(
    ({ field }) =>
      !rights.mayCite(field) || !(own(rights.spec.fields, field) || field === checkpointField),
  );
  return unreachable && rights.denial(unreachable.field, "read");
}

function classAllows({ content: { field, op, value, evidence }, spec }: Case): Objection {
  if (!spec) return undefined;
  const fitting =
    spec.type === "task"
      ? ["claim", "renew", "release"]
      : spec.type === "append"
        ? ["append"]
        : ["set"];
  if (!fitting.includes(op)) {
    return {
      error: "INVALID_OPERATION",
      message: `${field} takes ${fitting.join(", ")}, not ${op}`,
    };
  }
  if (spec.type === "task") return undefined;
  const reason = whyNotAllowed(spec, value);
  if (reason) return { error: "INVALID_VALUE", message: `${field} ${reason}` };
  if (spec.evidence === "required" && !evidence) {
    return { error: "EVIDENCE_REQUIRED", message: `a write to ${field} needs evidence` };
  }
  return undefined;
}

function recordsAreLive({ premises, around }: Case): Objection {
  const id = around.isArchived(around.id)
    ? around.id
    : premises.find(({ id }) => id !== undefined && around.isArchived(id))?.id;
  if (id === undefined) return undefined;
  const message = `${around.className}/${id} is archived; its history can still be read`;
  return { error: "RECORD_ARCHIVED", message };
}

/** The field as others see it: without the request's own writes, which are not going to stand. */
function standing({ around, content }: Case) {
  const field = fieldOf(around.before, content.field);
  return { current_version: field?.version ?? 0, current_author: field?.author ?? null };
}

function premisesHold(subject: Case): Objection {
  const moved = movedPremises(subject.around, subject.premises);
  return moved.length > 0 ? { error: "STALE_PREMISE", ...standing(subject), moved } : undefined;
}

function leaseAllows(subject: Case): Objection {
  const { content, current, rights } = subject;
  const { field, op, expected_version } = content;
  if (op === "claim" && current?.lease) {
    const { expiresAt: expires_at } = current.lease;
    const message = `${field} is claimed; it frees when it is released or its lease lapses`;
    return { error: "ALREADY_CLAIMED", message, ...standing(subject), expires_at };
  }
  if (op !== "renew" && op !== "release") return undefined;
  const held = current?.lease && current.author === rights.identity;
  if (held && current.version === expected_version) return undefined;
  const message = `${rights.identity} does not hold ${field} at version ${expected_version}`;
  return { error: "LEASE_LOST", message, your_version: expected_version, ...standing(subject) };
}

function versionMatches(subject: Case): Objection {
  const { content, spec, current } = subject;
  const versioned = content.op === "set" && spec && "mode" in spec && spec.mode === "versioned";
  const expected = content.expected_version ?? (versioned ? 0 : undefined);
  if (expected === undefined || expected === (current?.version ?? 0)) return undefined;
  const message = `${content.field} is not at version ${expected}; read it, and name its version in expected_version`;
  return { error: "VERSION_CONFLICT", message, your_version: expected, ...standing(subject) };
}

function checkpointFits({ write, rights }: Case): Objection {
  if (write.op !== "checkpoint") return undefined;
  const allowed = rights.spec.checkpoint?.sections;
  if (!allowed) return { error: "INVALID_CHECKPOINT", message: "this class has no checkpoints" };
  const given = Object.keys(write.sections);
  const unknown = given.find((section) => !allowed.includes(section));
  if (given.length > 0 && unknown === undefined) return undefined;
  const problem = unknown ? `there is no section ${unknown}` : "the checkpoint is empty";
  return {
    error: "INVALID_CHECKPOINT",
    message: `${problem}; the class has ${allowed.join(", ")}`,
  };
}

function closingIsCheckpointed({ content, rights: { spec }, around }: Case): Objection {
  if (content.op !== "set" || !spec.checkpoint) return undefined;
  const closing = closingCondition(spec);
  if (closing?.field !== content.field) return undefined;
  if (!closing.in.some((value) => value === content.value)) return undefined;
  const missing = spec.checkpoint.required.filter((role) => !own(around.now?.checkpoints, role));
  if (missing.length === 0) return undefined;
  const message = `closing the record needs a checkpoint from: ${missing.join(", ")}`;
  return { error: "INVALID_CHECKPOINT", message, missing };
}

function notYetHandled({ content: { op, scope, based_on = [] }, rights, around }: Case): Objection {
  if (op !== "ack") return undefined;
  if (!isHandled(around.now, ackScope(rights.spec, rights.identity, scope), based_on))
    return undefined;
  return { error: "ALREADY_HANDLED", message: `already handled: ${based_on.join(", ")}` };
}

function roomIsLeft({ content: { op, field, value }, current }: Case): Objection {
  if (op !== "append" || (current?.bytes ?? 0) + sizeOf(value) <= maxFieldBytes) return undefined;
  return { error: "RECORD_FULL", message: `${field} has reached ${maxFieldBytes} bytes` };
}

/** In the order that they are reported. Rights come first, so that a stranger learns nothing. */
const rules = [
  rightsAllow,
  classAllows,
  recordsAreLive,
  premisesHold,
  leaseAllows,
  versionMatches,
  checkpointFits,
  closingIsCheckpointed,
  notYetHandled,
  roomIsLeft,
];

/** The change that a write makes, or why it is refused. */
export function judge(
  write: Write,
  rights: Rights,
  around: Surroundings,
  time: string,
): Change | Refusal {
  const content = contentOf(write);
  const spec = own(rights.spec.fields, content.field);
  const current = fieldOf(around.now, content.field);
  const premises = content.based_on?.map(parsePremise) ?? [];
  const subject = { write, content, premises, rights, around, spec, current };
  for (const rule of rules) {
    const objection = rule(subject);
    if (objection) return { field: content.field, ...objection };
  }
  // A renewal keeps the fencing token.
  const change: Change = Object.assign(content, {
    version: (current?.version ?? 0) + (write.op === "renew" ? 0 : 1),
  });
  if (!around.now) change.starts = true;
  if (write.op === "checkpoint") change.roles = rights.workingRoles;
  if ((write.op === "claim" || write.op === "renew") && spec?.type === "task") {
    const longest = durationMs(spec.lease) / 1000;
    const asked = write.lease_seconds ?? current?.lease?.seconds ?? longest;
    change.lease_seconds = Math.min(asked, longest);
    change.expires_at = after(time, change.lease_seconds * 1000);
  }
  return change;
}
