import type { Requirement, Selector } from "./pod-spec.ts";

type Labels = Readonly<Record<string, string>>;

function requirementsOf({ matchLabels = {}, matchExpressions = [] }: Selector): Requirement[] {
  const equal = Object.entries(matchLabels).map(([key, value]) => ({
    key,
    operator: "In",
    values: [value],
  }));
  return [...equal, ...matchExpressions];
}

function meets(labels: Labels, { key, operator, values }: Requirement): boolean {
  const has = Object.hasOwn(labels, key);
  if (operator === "Exists") return has;
  if (operator === "DoesNotExist") return !has;
  return (has && values.includes(labels[key] ?? "")) === (operator === "In");
}

/** Finds what a selector selects by looking only at what has its rarest label. */
export class LabelIndex<Item> {
  /** By namespace, by namespace and key, and by namespace, key and value. */
  readonly #holders = new Map<string, { item: Item; labels: Labels }[]>();

  readonly #answers = new Map<string, Item[]>();

  /** Not after the first `select`. */
  add(item: Item, namespace: string, labels: Labels = {}): void {
    const keys = Object.entries(labels).flatMap(([key, value]) => [` ${key}`, ` ${key}=${value}`]);
    const entry = { item, labels };
    for (const key of ["", ...keys]) this.#holders.getOrInsert(namespace + key, []).push(entry);
  }

  select(namespace: string, selector: Selector): Item[] {
    return this.#answers.getOrInsertComputed(namespace + JSON.stringify(selector), () =>
      this.#search(namespace, requirementsOf(selector)),
    );
  }

  #search(namespace: string, requirements: Requirement[]): Item[] {
    const size = (keys: string[]) =>
      keys.reduce((sum, key) => sum + (this.#holders.get(key)?.length ?? 0), 0);
    let rarest = [namespace];
    for (const { key, operator, values } of requirements) {
      if (operator !== "In" && operator !== "Exists") continue;
      const suffixes = operator === "In" ? [...new Set(values)].map((one) => `=${one}`) : [""];
      const keys = suffixes.map((suffix) => `${namespace} ${key}${suffix}`);
      if (size(keys) < size(rarest)) rarest = keys;
    }
    return rarest
      .flatMap((key) => this.#holders.get(key) ?? [])
      .filter(({ labels }) => requirements.every((requirement) => meets(labels, requirement)))
      .map(({ item }) => item);
  }
}
