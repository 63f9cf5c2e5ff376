import { setTimeout as sleep } from "node:timers/promises";
import { Octokit } from "@octokit/rest";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import pRetry from "p-retry";
import { FleetlogError, hasCode } from "../../../schemas/errors.ts";
import { version } from "../../runtime/package.ts";
import type { Tokens } from "../tokens.ts";
import { apiFailure, type RequestFailure, rateLimited, timeIn, waitSecondsOf } from "./failures.ts";

export const pageSize = 100;
const requestMs = 30_000;
/** A longer wait for a rate limit is left to the caller, who may hold a lease. */
const maxWaitSeconds = 10;
const requestsAtOnce = 10;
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

const silent = () => {};

/**
 * GitHub's API, paced and conditional. It follows no redirect, which could leave a repository.
 * Octokit's plugins for pace and retries are not used: a wall clock that is set back stalls them.
 */
export class Client {
  readonly #octokit = new Octokit({
    userAgent: `fleetlog/${version}`,
    log: { debug: silent, info: silent, warn: silent, error: silent },
  });
  readonly #inTurn = pLimit(requestsAtOnce);
  readonly #cache = new LRUCache<string, { etag: string; json: string; more: boolean }>({
    maxSize: cacheBytes,
    sizeCalculation: ({ json }, url) => json.length + url.length,
  });
  /** By owner, since each installation has limits of its own. */
  readonly #limited = new Map<string, { quietUntilMs: number; untilMs: number }>();
  #nextWriteMs = 0;

  constructor(
    private readonly tokens: Tokens,
    private readonly paceMs: number,
  ) {}

  send(request: ApiRequest): Promise<Answer> {
    const { repeatable, signal } = request;
    return pRetry(() => this.#withGoodToken(request), {
      retries: 2,
      minTimeout: this.paceMs,
      factor: 4,
      signal: repeatable ? signal : undefined,
      async shouldRetry({ error }) {
        if (hasCode(error, "FORGE_UNAVAILABLE")) return repeatable;
        // What a limit has refused was not done, so a write may be sent again too.
        if (!hasCode(error, "FORGE_RATE_LIMITED")) return false;
        const seconds = Number(error.body.retry_after_seconds);
        if (seconds > maxWaitSeconds) return false;
        return sleep(seconds * 1000, true, { signal }).catch(() => Promise.reject(signal.reason));
      },
    });
  }

  async #withGoodToken(request: ApiRequest): Promise<Answer> {
    try {
      return await this.#attempt(request);
    } catch (error) {
      if (!hasCode(error, "FORGE_UNAUTHENTICATED")) throw error;
      this.tokens.forget(request.repository);
      return this.#attempt(request);
    }
  }

  async #attempt(request: ApiRequest): Promise<Answer> {
    const { repository, method, url, signal } = request;
    const limit = this.#limited.get(ownerOf(repository));
    const nowMs = performance.now();
    if (limit && nowMs < limit.quietUntilMs) {
      throw rateLimited(Math.ceil((limit.untilMs - nowMs) / 1000));
    }
    const token = await this.tokens.get(repository, signal);
    if (method !== "GET") await this.#pace();
    const cached = method === "GET" ? this.#cache.get(url) : undefined;
    const response = await this.#inTurn(() => this.#request(request, token, cached?.etag));
    const { status, headers } = response;
    const timeMs = timeIn(headers);
    if (status === 304 && cached) {
      return { data: dataIn(cached.json), status, more: cached.more, timeMs };
    }
    if (status >= 300) {
      const message = `${new URL(url).pathname} has moved; if it was renamed, change FLEETLOG_REPOSITORIES`;
      throw new FleetlogError("FORGE_NOT_FOUND", message);
    }
    const json = await new Response(response.data).text();
    const data = dataIn(json);
    const more = String(headers.link).includes('rel="next"');
    // A full last page stays the same when a page is added after it.
    const mayHideMore = Array.isArray(data) && data.length >= pageSize && !more;
    if (method === "GET" && headers.etag && !mayHideMore) {
      this.#cache.set(url, { etag: String(headers.etag), json, more });
    }
    return { data, status, more, timeMs };
  }

  async #pace(): Promise<void> {
    const nowMs = performance.now();
    const turnMs = Math.max(nowMs, this.#nextWriteMs);
    this.#nextWriteMs = turnMs + this.paceMs;
    if (turnMs > nowMs) await sleep(turnMs - nowMs);
  }

  async #request(request: ApiRequest, token: string, etag?: string) {
    const { repository, method, url, body, repeatable, signal } = request;
    signal.throwIfAborted();
    // A write that has been sent is seen through, so that its repeat finds it.
    const ends = [AbortSignal.timeout(requestMs), ...(repeatable ? [signal] : [])];
    return this.#octokit
      .request({
        method,
        url,
        data: body,
        headers: {
          authorization: `Bearer ${token}`,
          "x-github-api-version": "2022-11-28",
          ...(etag && { "if-none-match": etag }),
        },
        request: {
          fetch: fetchWhole,
          signal: AbortSignal.any(ends),
          redirect: "manual",
          parseSuccessResponseBody: false,
        },
      })
      .catch((failure: RequestFailure) => {
        if (failure.response?.status === 304) return { ...failure.response, data: undefined };
        const seconds = waitSecondsOf(failure);
        if (!seconds) throw apiFailure(failure, `${method} ${new URL(url).pathname}`, token);
        const nowMs = performance.now();
        const quietUntilMs = nowMs + seconds * Math.min(1000, this.paceMs);
        this.#limited.set(ownerOf(repository), { quietUntilMs, untilMs: nowMs + seconds * 1000 });
        throw rateLimited(seconds);
      });
  }
}

function ownerOf(repository: string): string {
  return repository.toLowerCase().split("/")[0] ?? "";
}

/** Undefined for what is not JSON. Octokit's own parser would make a large number a BigInt. */
function dataIn(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** Reads the whole body, so that one that is cut short fails like any other lost reply. */
async function fetchWhole(url: string, options: RequestInit): Promise<Response> {
  const response = await fetch(url, options);
  return new Response(response.body && (await response.arrayBuffer()), response);
}
