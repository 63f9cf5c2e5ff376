import pRetry from "p-retry";
import type { ErrorBody, ErrorCode } from "../../schemas/errors.ts";
import type { Moved } from "../../schemas/writes.ts";
import { Deadline } from "../../services/runtime/deadline.ts";

const requestTimeoutMs = 30_000;

/** What the server refused, or `UNREACHABLE` with status 0 when it did not answer. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly code: ErrorCode | "UNREACHABLE";

  constructor(
    readonly status: number,
    readonly body: ErrorBody | { error: "UNREACHABLE"; message: string },
  ) {
    super(body.message ? `${body.error}: ${body.message}` : JSON.stringify(body));
    this.code = body.error;
  }

  /** For `STALE_PREMISE`: the premises that no longer hold. */
  get moved(): Moved[] {
    return "moved" in this.body ? (this.body.moved as Moved[]) : [];
  }

  /** Whether the same request may succeed in a moment. */
  get isTransient(): boolean {
    const lasting = ["NOT_CONFIGURED", "PROJECTION_DIVERGED", "PROJECTION_BEHIND"];
    return [0, 429, 502, 503, 504].includes(this.status) && !lasting.includes(this.code);
  }
}

export interface ClientOptions {
  /** A function is asked before every request, for a token that is rotated. */
  token: string | (() => string | Promise<string>);
  /** How long to keep repeating a request through an outage. Default: a minute. */
  retryForMs?: number;
}

export interface Call {
  method?: "GET" | "POST" | "DELETE";
  path: string;
  query?: Record<string, string | number | boolean | readonly string[] | undefined>;
  headers?: Record<string, string | undefined>;
  body?: unknown;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Repeating it could do the thing twice. */
  once?: boolean;
}

export class Transport {
  readonly #url: string;

  constructor(
    url: string,
    private readonly options: ClientOptions,
  ) {
    if (!/^https?:\/\//.test(url))
      throw new Error(`expected an http:// or https:// URL, not ${url}`);
    this.#url = url.replace(/\/+$/, "");
  }

  /** The answer's JSON, and its headers. */
  json<T>(call: Call): Promise<{ body: T; headers: Headers }> {
    return this.retrying(call, async () => {
      using deadline = new Deadline(call.timeoutMs ?? requestTimeoutMs, call.signal);
      try {
        const response = await this.open({ ...call, signal: deadline.signal });
        return { body: (await response.json()) as T, headers: response.headers };
      } catch (error) {
        throw this.failure(error, call.signal);
      }
    });
  }

  retrying<T>({ once, signal }: Pick<Call, "once" | "signal">, work: () => Promise<T>): Promise<T> {
    const { retryForMs = 60_000 } = this.options;
    if (once || retryForMs === 0) return work();
    return pRetry(work, {
      retries: Number.POSITIVE_INFINITY,
      minTimeout: 50,
      maxTimeout: 1000,
      randomize: true,
      maxRetryTime: retryForMs,
      signal,
      shouldRetry: ({ error }) => error instanceof ApiError && error.isTransient,
    });
  }

  /** One attempt, up to a successful status. */
  async open({ method = "GET", path, query = {}, headers = {}, body, signal }: Call) {
    const url = new URL(this.#url + path);
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
    }
    const { token } = this.options;
    const sent = new Headers({
      authorization: `Bearer ${typeof token === "string" ? token : await token()}`,
    });
    if (body !== undefined) sent.set("content-type", "application/json");
    for (const [name, value] of Object.entries(headers))
      if (value !== undefined) sent.set(name, value);
    const request = {
      method,
      headers: sent,
      body: JSON.stringify(body),
      signal,
      redirect: "manual",
    } as const;
    const response = await fetch(url, request).catch((error) => {
      throw this.failure(error, signal);
    });
    if (response.ok) return response;
    const answer = (await response.json().catch(() => undefined)) as ErrorBody | undefined;
    const fromProxy = {
      error: "UNREACHABLE",
      message: `${this.#url} answered ${response.status}`,
    } as const;
    throw new ApiError(response.status, typeof answer?.error === "string" ? answer : fromProxy);
  }

  /** A network failure as an `ApiError`. Anything else stays what it is. */
  failure(error: unknown, signal?: AbortSignal): unknown {
    if (error instanceof ApiError || signal?.aborted || !(error instanceof Error)) return error;
    const cause = error.cause instanceof Error ? error.cause : undefined;
    if (!cause && error.name !== "TimeoutError" && error.name !== "SyntaxError") return error;
    const reason = (cause as NodeJS.ErrnoException | undefined)?.code ?? (cause ?? error).message;
    return new ApiError(0, {
      error: "UNREACHABLE",
      message: `no answer from ${this.#url} (${reason})`,
    });
  }
}
