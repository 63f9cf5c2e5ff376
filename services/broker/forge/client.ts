import { setTimeout as sleep } from "node:timers/promises";
import { retry } from "@octokit/plugin-retry";
import { throttling } from "@octokit/plugin-throttling";
import { Octokit } from "@octokit/rest";
import { LRUCache } from "lru-cache";
import { FleetlogError, hasCode } from "../../../schemas/errors.ts";
import { Deadline } from "../../runtime/deadline.ts";
import { version } from "../../runtime/package.ts";
import type { Tokens } from "../tokens.ts";
import { apiFailure, type RequestFailure, rateLimited, waitSecondsOf } from "./failures.ts";

export const pageSize = 100;
const requestMs = 30_000;
/** A longer wait for a rate limit is left to the caller, who may hold a lease. */
const maxWaitSeconds = 10;
const cacheBytes = 16 * 1024 * 1024;

export interface ApiRequest {
  repository: string;
  method: "GET" | "POST" | "PATCH" | "DELETE";
  url: string;
  body?: object;
  /** Whether it is safe to send again when no reply comes. */
  repeatable: boolean;
  signal: AbortSignal;
}

export interface Answer {
  data: unknown;
  status: number;
  /** Whether there is another page. */
  more: boolean;
  /** By GitHub's clock. */
  timeMs: number;
}

/** GitHub's API, paced and conditional. It follows no redirect, which could leave a repository. */
export class Client {
  readonly #octokit;
  readonly #cache = new LRUCache<string, { etag: string; json: string; more: boolean }>({
    maxSize: cacheBytes,
    sizeCalculation: ({ json }, url) => json.length + url.length,
  });
  /** By owner, since each installation has limits of its own. */
  readonly #limited = new Map<string, { quietUntilMs: number; untilMs: number }>();

  constructor(
    private readonly tokens: Tokens,
    private readonly paceMs: number,
  ) {
    const mayWait = (seconds: number, _options: unknown, _octokit: unknown, retries: number) =>
      seconds <= maxWaitSeconds && retries < 2;
    const silent = () => {};
    this.#octokit = new (Octokit.plugin(throttling, retry))({
      userAgent: `fleetlog/${version}`,
      log: { debug: silent, info: silent, warn: silent, error: silent },
      retry: { retries: 2, retryAfterBaseValue: paceMs, doNotRetry: refusals },
      throttle: {
        onRateLimit: mayWait,
        onSecondaryRateLimit: mayWait,
        write: paced(paceMs),
        notifications: paced(0),
      },
    });
  }

  async send(request: ApiRequest): Promise<Answer> {
    try {
      return await this.#attempt(request);
    } catch (error) {
      if (!hasCode(error, "FORGE_UNAUTHENTICATED")) throw error;
      this.tokens.forget(request.repository);
      return this.#attempt(request);
    }
  }

  async #attempt(request: ApiRequest): Promise<Answer> {
    const { repository, method, url, body, repeatable, signal } = request;
    const [owner = ""] = repository.toLowerCase().split("/");
    const limit = this.#limited.get(owner);
    if (limit && Date.now() < limit.quietUntilMs) {
      throw rateLimited(Math.ceil((limit.untilMs - Date.now()) / 1000));
    }
    const token = await this.tokens.get(repository, signal);
    const cached = method === "GET" ? this.#cache.get(url) : undefined;
    const response = await this.#octokit
      .request({
        method,
        url,
        data: body,
        headers: {
          authorization: `Bearer ${token}`,
          "x-github-api-version": "2022-11-28",
          ...(cached && { "if-none-match": cached.etag }),
        },
        request: {
          fetch: fetchFor(request),
          redirect: "manual",
          ...(!repeatable && { retries: 0 }),
        },
      })
      .catch((failure: RequestFailure) => {
        if (failure.response?.status === 304) return { ...failure.response, data: undefined };
        signal.throwIfAborted();
        const seconds = waitSecondsOf(failure);
        if (!seconds) throw apiFailure(failure, `${method} ${new URL(url).pathname}`, token);
        const quietUntilMs = Date.now() + seconds * Math.min(1000, this.paceMs);
        this.#limited.set(owner, { quietUntilMs, untilMs: Date.now() + seconds * 1000 });
        throw rateLimited(seconds);
      });
    const { status, headers, data } = response;
    const timeMs = Date.parse(String(headers.date)) || Date.now();
    if (status === 304 && cached) {
      return { data: JSON.parse(cached.json), status, more: cached.more, timeMs };
    }
    if (status >= 300) {
      const message = `${new URL(url).pathname} has moved; if it was renamed, change FLEETLOG_REPOSITORIES`;
      throw new FleetlogError("FORGE_NOT_FOUND", message);
    }
    const more = String(headers.link).includes('rel="next"');
    // A full last page stays the same when a page is added after it.
    const mayHideMore = Array.isArray(data) && data.length >= pageSize && !more;
    if (method === "GET" && headers.etag && !mayHideMore) {
      this.#cache.set(url, { etag: String(headers.etag), json: JSON.stringify(data), more });
    }
    return { data, status, more, timeMs };
  }
}

const refusals = Array.from({ length: 100 }, (_, index) => 400 + index);

/** Takes the place of the plugin's queue, whose pace is fixed and shared by the whole process. */
function paced(gapMs: number) {
  let nextMs = 0;
  const schedule = async () => {
    const waitMs = nextMs - performance.now();
    nextMs = performance.now() + Math.max(0, waitMs) + gapMs;
    if (waitMs > 0) await sleep(waitMs);
  };
  return { key: () => ({ schedule }) } as never;
}

/**
 * Reads the whole body, since Octokit takes one that was cut short for an empty one. A write that
 * has been sent is seen through even if the caller has gone, so that its repeat finds it.
 */
function fetchFor({ repeatable, signal }: ApiRequest) {
  return async (url: string, options: RequestInit) => {
    if (signal.aborted) throw new DOMException("the caller has gone", "AbortError");
    const deadline = new Deadline(requestMs, repeatable ? signal : undefined);
    try {
      const response = await fetch(url, { ...options, signal: deadline.signal });
      return new Response(response.body && (await response.arrayBuffer()), response);
    } finally {
      deadline.clear();
    }
  };
}
