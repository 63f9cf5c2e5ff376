/** An aggregate's state is a few named tables. Their values are immutable JSON. */
export interface Table<Value> extends Iterable<[string, Value]> {
  get(key: string): Value | undefined;
  set(key: string, value: Value): unknown;
  delete(key: string): unknown;
}

export type Tables<State> = { [Name in keyof State]: Table<unknown> };

/** Changes laid over a table, which itself stays as it is. */
class Overlay<Value> implements Table<Value> {
  /** Null marks a deletion. */
  readonly #changes = new Map<string, Value | null>();
  readonly #base: Table<Value>;

  constructor(base: Table<Value>) {
    this.#base = base;
  }

  get(key: string): Value | undefined {
    const changed = this.#changes.get(key);
    return changed === undefined ? this.#base.get(key) : (changed ?? undefined);
  }

  set(key: string, value: Value): void {
    this.#changes.set(key, value);
  }

  delete(key: string): void {
    this.#changes.set(key, null);
  }

  *[Symbol.iterator](): Iterator<[string, Value]> {
    for (const [key] of this.#base) {
      const value = this.get(key);
      if (value !== undefined) yield [key, value];
    }
    for (const [key, value] of this.#changes) {
      if (value !== null && this.#base.get(key) === undefined) yield [key, value];
    }
  }
}

/** A state to decide ahead on: later commands of a commit see the earlier ones, readers do not. */
export function draftOf<State extends Tables<State>>(state: State): State {
  const draft = { ...state };
  for (const name in state) draft[name] = new Overlay(state[name]) as Table<unknown> as never;
  return draft;
}

/** An immutable list in chunks, so that adding to a long one copies only its square root. */
export type Chunked<Item> = readonly (readonly Item[])[];

export function appended<Item>(list: Chunked<Item>, item: Item): Chunked<Item> {
  const last = list.at(-1);
  // `concat` allocates exactly what it needs, where spreading leaves room to grow.
  if (!last || last.length >= 16 + list.length) return list.concat([[item]]);
  return list.with(-1, last.concat([item]));
}
