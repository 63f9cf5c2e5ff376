import type { KubeObject, Resource, Workload } from "./objects.ts";
import type { Selector } from "./pod-spec.ts";
import {
  complianceWorkloads,
  controllerResources,
  podOwnerResources,
  reliabilityWorkloads,
  type View,
} from "./view.ts";

export interface NewBudget {
  name: string;
  selector: Selector;
  podLabels?: Record<string, string>;
}

export interface Verdict {
  severity: "critical" | "major" | "minor";
  /** What was seen. It is the same while the object is, so that the ledger is too. */
  excerpt: string;
  fix?: NewBudget | "automount off";
  /** Why a person must decide before anything is changed. */
  triage?: string;
}

export interface Hit extends Verdict {
  object: KubeObject;
  /** The arguments of a `kubectl get` that shows it. */
  proof: string[];
}

interface Advice {
  /** Follows the object's name in a finding's title. */
  title: string;
  impact: string;
  action: string;
  rationale: string;
  risk: string;
}

export interface Check extends Advice {
  needs: readonly Resource[];
  run(view: View): Hit[];
}

interface Rule<Subject> extends Advice {
  needs?: readonly Resource[];
  proof(subject: Subject): string[];
  /** Pure. Nothing, where the subject passes. */
  judge(subject: Subject, view: View): Verdict | undefined;
}

/** Makes checks that judge each of some objects on its own. */
export function checksOver<Subject extends KubeObject>(
  listed: readonly Resource[],
  subjectsOf: (view: View) => readonly Subject[],
) {
  return ({ needs = [], proof, judge, ...advice }: Rule<Subject>): Check => ({
    ...advice,
    needs: [...new Set([...listed, ...needs])],
    run: (view) =>
      subjectsOf(view).flatMap((object) => {
        const verdict = judge(object, view);
        return verdict ? { ...verdict, object, proof: proof(object) } : [];
      }),
  });
}

export const complianceCheck = checksOver(podOwnerResources, complianceWorkloads);
export const reliabilityCheck = checksOver(controllerResources, reliabilityWorkloads);

const maxListed = 10;

/** Each once, in order, and no more than can be read. */
export function listed(texts: readonly string[], separator = ", "): string {
  const sorted = [...new Set(texts)].sort();
  const more = sorted.length > maxListed ? ` and ${sorted.length - maxListed} more` : "";
  return sorted.slice(0, maxListed).join(separator) + more;
}

/** A verdict with a line for each fault, if there are any. */
export function faults(severity: Verdict["severity"], lines: string[]): Verdict | undefined {
  return lines.length > 0 ? { severity, excerpt: listed(lines, "\n") } : undefined;
}

export function namesOf(objects: readonly KubeObject[]): string {
  return listed(objects.map(({ metadata }) => metadata.name));
}

// A proof prints named fields and never a whole object, which may hold a credential or an address.

function columns(paths: string[]): string[] {
  const heading = (path: string) => path.split(".").at(-1);
  return ["-o", `custom-columns=${paths.map((path) => `${heading(path)}:.${path}`).join(",")}`];
}

export function fields({ kind, metadata }: KubeObject, ...paths: string[]): string[] {
  const namespace = metadata.namespace ? ["-n", metadata.namespace] : [];
  return [`${kind.toLowerCase()}/${metadata.name}`, ...namespace, ...columns(paths)];
}

/** The keys that lead from an object of this kind to its pod's spec. */
export function podSpecPath(kind: string): string[] {
  if (kind === "Pod") return ["spec"];
  return [...(kind === "CronJob" ? ["spec", "jobTemplate"] : []), "spec", "template", "spec"];
}

/** A path that starts with `*` is read from each container, init containers included. */
export function podFields(...paths: string[]): (workload: Workload) => string[] {
  return (workload) => {
    const prefix = podSpecPath(workload.kind).join(".");
    const hasInit = workload.template.spec.initContainers.length > 0;
    const lists = hasInit ? ["containers[*]", "initContainers[*]"] : ["containers[*]"];
    const whole = paths.flatMap((path) =>
      path.startsWith("*") ? lists.map((list) => list + path.slice(1)) : path,
    );
    return fields(workload, ...whole.map((path) => `${prefix}.${path}`));
  };
}

/** For what is shown by the other objects of a namespace, or by there being none. */
export function neighbours(resource: Resource, ...paths: string[]) {
  return ({ kind, metadata }: KubeObject): string[] => {
    const namespace = kind === "Namespace" ? metadata.name : metadata.namespace;
    return [resource, "-n", namespace, ...columns(["metadata.name", ...paths])];
  };
}
