/** Fires after a time that can be put off, or with `outer`. `AbortSignal.any` leaks on Node 20. */
export class Deadline {
  readonly #controller = new AbortController();
  readonly #timer: NodeJS.Timeout;
  readonly #follow = () => this.#controller.abort(this.outer?.reason);

  constructor(
    ms: number,
    private readonly outer?: AbortSignal,
  ) {
    const expire = () => this.#controller.abort(new DOMException("timed out", "TimeoutError"));
    this.#timer = setTimeout(expire, ms);
    if (outer?.aborted) this.#follow();
    outer?.addEventListener("abort", this.#follow);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  putOff(): void {
    this.#timer.refresh();
  }

  clear(): void {
    clearTimeout(this.#timer);
    this.outer?.removeEventListener("abort", this.#follow);
  }
}
