/** Runs the work for one key in order, one piece at a time. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(work);
    const forget = () => this.#last.get(key) === ended && this.#last.delete(key);
    const ended: Promise<unknown> = result.then(forget, forget);
    this.#last.set(key, ended);
    return result;
  }
}
