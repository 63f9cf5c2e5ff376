import type { Requirement, Selector } from "./pod-spec.ts";

type Labels = Readonly<Record<string, string>>;

/** Adds `item` to the list that `key` has. */
export function file<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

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
    const entry = { item, labels };
    file(this.#holders, namespace, entry);
    for (const [key, value] of Object.entries(labels)) {
      file(this.#holders, `${namespace} ${key}`, entry);
      file(this.#holders, `${namespace} ${key}=${value}`, entry);
    }
  }

  select(namespace: string, selector: Selector): Item[] {
    const question = namespace + JSON.stringify(selector);
    const answer = this.#answers.get(question) ?? this.#search(namespace, requirementsOf(selector));
    this.#answers.set(question, answer);
    return answer;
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
