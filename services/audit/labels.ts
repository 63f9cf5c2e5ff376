import type { Severity } from "../../schemas/findings.ts";
import { hasLabel } from "../../schemas/repositories.ts";
import { digestOf, slugOf } from "./identity.ts";

export const remediationLabel = "audit:remediation";
export const staleLabel = "audit:stale-closed";

const colors = new Map([
  ["agent:audit", "5319E7"],
  [remediationLabel, "0E8A16"],
  [staleLabel, "C5DEF5"],
  ["severity:critical", "B60205"],
  ["severity:major", "D93F0B"],
  ["severity:minor", "FBCA04"],
]);

export function colorOf(label: string): string {
  return colors.get(label) ?? "1D76DB";
}

/** Keeps apart the installs that share a repository. */
export function scopeLabel(scope: string): string {
  return `audit-scope:${slugOf(`${slugOf(scope).slice(0, 29)}-${digestOf(scope, 8)}`)}`;
}

export function labelsOf(audit: string, scope?: string, severity?: Severity): string[] {
  const optional = [scope, severity && `severity:${severity}`];
  return ["agent:audit", `audit:${audit}`, ...optional.filter((label) => label !== undefined)];
}

export interface LabelChange {
  add_labels: string[];
  remove_labels: string[];
}

/** Undefined if they are right already. The labels that people added are left. */
export function labelChange(
  thread: { labels: readonly string[] },
  wanted: string[],
): LabelChange | undefined {
  const add_labels = wanted.filter((label) => !hasLabel(thread, label));
  const remove_labels = thread.labels.filter(
    (label) =>
      (label === staleLabel || (label.startsWith("severity:") && colors.has(label))) &&
      !wanted.includes(label),
  );
  return add_labels.length + remove_labels.length > 0 ? { add_labels, remove_labels } : undefined;
}
