/** A timer that is set for longer fires at once. */
const maxTimerMs = 2 ** 31 - 1;

/**
 * Fires after a time that can be put off, or with `outer`, and holds nothing once it is cleared.
 * `AbortSignal.any` with `AbortSignal.timeout` keeps nearly a kilobyte until the time is up.
 */
export class Deadline {
  readonly #controller = new AbortController();
  readonly #timer: NodeJS.Timeout;
  readonly #follow = () => this.#controller.abort(this.outer?.reason);

  constructor(
    ms: number,
    private readonly outer?: AbortSignal,
  ) {
    const expire = () => this.#controller.abort(new DOMException("timed out", "TimeoutError"));
    this.#timer = setTimeout(expire, Math.min(Math.max(ms, 0), maxTimerMs));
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

  [Symbol.dispose](): void {
    this.clear();
  }
}
