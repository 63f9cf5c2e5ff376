import { posix } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { kustomizationNames } from "../fixes.ts";
import { automountEdit, type Edit } from "./automount-edit.ts";
import type { KubeObject } from "./objects.ts";
import { Selector } from "./pod-spec.ts";
import { documentsOf, nodeAt, plainValue, type YamlNode } from "./yaml-tree.ts";

export const intentKey = "fleetlog.dev/intended";

export const declarationSuffixes = [".yaml", ".yml", "Kustomization"];
const clusterKinds = ["Namespace", "ClusterRole", "ClusterRoleBinding"];

export interface Declaration {
  path: string;
  /** The whole file. */
  source: string;
  kind: string;
  name: string;
  namespace?: string;
  /** Absent from a patch, and from what selects nothing. */
  selector?: Selector;
  /** The checks whose findings it says are intended. */
  intended: string[];
  automountOff?: Edit;
}

function textAt(node: YamlNode | undefined, ...path: string[]): string | undefined {
  return nodeAt(node, ...path)?.text || undefined;
}

function objectsIn(source: string): YamlNode[] {
  return documentsOf(source).flatMap((top) =>
    textAt(top, "kind") === "List" ? (nodeAt(top, "items")?.children ?? []) : top,
  );
}

function declarationOf(map: YamlNode, path: string, source: string): Declaration | undefined {
  const [kind, name] = [textAt(map, "kind"), textAt(map, "metadata", "name")];
  if (!kind || !name) return undefined;
  const selector = nodeAt(map, "spec", "selector");
  return {
    path,
    source,
    kind,
    name,
    namespace: textAt(map, "metadata", "namespace"),
    selector: selector && Selector.safeParse(plainValue(selector)).data,
    intended: textAt(map, "metadata", "annotations", intentKey)?.split(/[\s,]+/) ?? [],
    automountOff: automountEdit(source, map, kind),
  };
}

/** What the files under one `clusters/<cluster>/` declare. */
export class Declarations {
  readonly all: Declaration[] = [];
  readonly #byIdentity = new Map<string, Declaration>();
  /** By namespace: a folder that declares into it. */
  readonly #folders = new Map<string, string>();

  private constructor(
    readonly paths: ReadonlySet<string>,
    /** By folder, with the namespace that each sets. */
    private readonly kustomizations: ReadonlyMap<string, string | undefined>,
  ) {}

  /** A file without content exists, but could not be read as text. */
  static async read(files: AsyncIterable<{ path: string; content?: string }>) {
    const [paths, kustomizations] = [new Set<string>(), new Map<string, string | undefined>()];
    const found: (Declaration | undefined)[] = [];
    for await (const { path, content = "" } of files) {
      // Requests are served by the same thread.
      if (paths.add(path).size % 50 === 0) await nextTurn();
      const maps = objectsIn(content);
      if (kustomizationNames.includes(posix.basename(path)))
        kustomizations.set(posix.dirname(path), textAt(maps[0], "namespace"));
      else for (const map of maps) found.push(declarationOf(map, path, content));
    }
    const declarations = new Declarations(paths, kustomizations);
    for (const declaration of found) if (declaration) declarations.#add(declaration);
    for (const [folder, namespace] of kustomizations) declarations.#offer(folder, namespace);
    return declarations;
  }

  of({ kind, metadata }: KubeObject): Declaration | undefined {
    return this.#byIdentity.get(`${kind}/${metadata.namespace}/${metadata.name}`);
  }

  folderFor(namespace: string): string | undefined {
    return this.#folders.get(namespace);
  }

  /** The folder of the nearest kustomization at or above this one. */
  kustomizeRootOf(folder: string): string | undefined {
    if (this.kustomizations.has(folder)) return folder;
    return folder === "." ? undefined : this.kustomizeRootOf(posix.dirname(folder));
  }

  #add(declaration: Declaration): void {
    const { kind, name, path } = declaration;
    const folder = posix.dirname(path);
    const named =
      this.kustomizations.get(this.kustomizeRootOf(folder) ?? "") ?? declaration.namespace;
    const isClusterWide = clusterKinds.includes(kind);
    const placed = { ...declaration, namespace: isClusterWide ? "" : (named ?? "default") };
    this.all.push(placed);
    const identity = `${kind}/${placed.namespace}/${name}`;
    const earlier = this.#byIdentity.get(identity);
    if (!earlier || (!earlier.selector && placed.selector)) this.#byIdentity.set(identity, placed);
    if (!isClusterWide) this.#offer(folder, named);
  }

  /** The first plain folder, or else the first of all. */
  #offer(folder: string, namespace: string | undefined): void {
    if (!namespace) return;
    const earlier = this.#folders.get(namespace);
    if (!earlier || (this.kustomizeRootOf(earlier) && !this.kustomizeRootOf(folder)))
      this.#folders.set(namespace, folder);
  }
}
