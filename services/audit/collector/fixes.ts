import { posix } from "node:path";
import { stringify } from "yaml";
import { type FixFile, FixPath } from "../../../schemas/findings.ts";
import { applyEdits, type Edit } from "./automount-edit.ts";
import type { Hit, NewBudget } from "./check.ts";
import type { Declaration, Declarations } from "./declarations.ts";
import { LabelIndex } from "./selectors.ts";

/** With a path, a manifest. With `triage`, a person decides first. */
export interface Remedy {
  path?: string;
  note?: string;
  triage?: string;
}

const maxNameLength = 255;
/** A fix's whole file goes into the log. */
const maxEditedLength = 256 * 1024;

function budgetManifest({ name, selector }: NewBudget, namespace: string): string {
  const budget = {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name, namespace },
    spec: { maxUnavailable: 1, selector },
  };
  // Kubernetes reads YAML 1.1, in which a bare `on` or `no` is not text.
  return stringify(budget, { version: "1.1", lineWidth: 0 });
}

function canBeChanged({ path, source }: Declaration): boolean {
  return FixPath.safeParse(path).success && source.length <= maxEditedLength;
}

/** Writes the additive fixes for one cluster's hits. */
export class Fixes {
  readonly #whole = new Map<string, string>();
  readonly #edits = new Map<string, Edit[]>();
  /** Budgets that the repository has and the cluster lacks, by the hit that each would end. */
  readonly #unapplied = new Map<Hit, Declaration>();
  readonly #declaredBudgets = new Set<string>();

  constructor(
    private readonly declarations: Declarations,
    private readonly folder: string,
    hits: readonly Hit[],
  ) {
    const wanting = new LabelIndex<Hit>();
    for (const hit of hits)
      if (typeof hit.fix === "object")
        wanting.add(hit, hit.object.metadata.namespace, hit.fix.podLabels);
    for (const budget of declarations.all) {
      const { kind, name, namespace = "", selector } = budget;
      if (kind !== "PodDisruptionBudget") continue;
      this.#declaredBudgets.add(`${namespace}/${name}`);
      for (const hit of selector ? wanting.select(namespace, selector) : [])
        this.#unapplied.set(hit, budget);
    }
  }

  get files(): FixFile[] {
    return Array.from(this.#whole, ([path, source]) => ({
      path,
      content: applyEdits(source, this.#edits.get(path) ?? []),
    }));
  }

  remedy(hit: Hit): Remedy {
    const declaration = this.declarations.of(hit.object);
    if (hit.fix === "automount off") return this.#turnAutomountOff(declaration);
    if (hit.fix) return this.#addBudget(hit, hit.fix, declaration);
    return { note: declaration && `It is declared in ${declaration.path}.` };
  }

  #turnAutomountOff(declaration: Declaration | undefined): Remedy {
    if (!declaration) return { note: `No file under ${this.folder} declares it.` };
    const { path, source, automountOff: edit } = declaration;
    if (!edit || !canBeChanged(declaration))
      return { note: `It is declared in ${path}, in a form that is not safe to edit by program.` };
    if (edit.text === "") return this.#alreadyIn(declaration);
    this.#whole.set(path, source);
    this.#edits.getOrInsert(path, []).push(edit);
    return { path };
  }

  /** The path stays the same, so that the ledger still finds the pull request that was merged. */
  #alreadyIn({ path, source }: Declaration): Remedy {
    this.#whole.set(path, source);
    return { path, triage: `${path} has the fix already, and the cluster does not` };
  }

  #addBudget(hit: Hit, budget: NewBudget, declaration: Declaration | undefined): Remedy {
    const { namespace } = hit.object.metadata;
    const unapplied = this.#unapplied.get(hit);
    if (unapplied?.name === budget.name && canBeChanged(unapplied))
      return this.#alreadyIn(unapplied);
    if (unapplied) return { triage: `${unapplied.path} has a budget for it that is not applied` };
    if (this.#declaredBudgets.has(`${namespace}/${budget.name}`))
      return { triage: `the repository has another budget named ${budget.name}` };
    const folder = declaration
      ? posix.dirname(declaration.path)
      : this.declarations.folderFor(namespace);
    if (!folder) return { note: `No file under ${this.folder} declares into ${namespace}.` };
    if (!declaration && this.declarations.kustomizeRootOf(folder))
      return { note: `Add the budget to the Kustomize overlay ${folder}, and to its resources.` };
    const path = [`${budget.name}.yaml`, `${namespace}-${budget.name}.yaml`]
      .filter((name) => name.length <= maxNameLength)
      .map((name) => `${folder}/${name}`)
      .find((one) => !this.declarations.paths.has(one) && !this.#whole.has(one));
    if (!path || !FixPath.safeParse(path).success)
      return { note: `Add the budget to ${folder}, where the usual file names cannot be used.` };
    const manifest = budgetManifest(budget, namespace);
    const isCrlf = declaration?.source.slice(0, 4096).includes("\r\n");
    this.#whole.set(path, isCrlf ? manifest.replaceAll("\n", "\r\n") : manifest);
    return { path };
  }
}
