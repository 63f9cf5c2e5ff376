import { type ErrorCode, FleetlogError, messageOf, Refused } from "../../../schemas/errors.ts";
import { maxBundleBytes } from "../../../schemas/vcs.ts";
import { redactText, secretMark } from "../../runtime/redaction.ts";

const maxReasonLength = 1000;
const untrusted = /certificate|SSL peer/i;

const codes: Record<number, ErrorCode> = {
  401: "FORGE_UNAUTHENTICATED",
  403: "FORGE_FORBIDDEN",
  404: "FORGE_NOT_FOUND",
  409: "FORGE_CONFLICT",
  410: "FORGE_NOT_FOUND",
  422: "FORGE_REJECTED",
};

type AnswerHeaders = Record<string, string | number | undefined>;

/** What Octokit throws. It holds the request, so it is never kept as a cause. */
export interface RequestFailure {
  message: string;
  response?: { status: number; headers: AnswerHeaders };
}

/** Another program's words, fit for an answer or the log. */
export function reasonIn(text: string, token?: string): string {
  return redactText(token ? text.replaceAll(token, secretMark) : text)
    .trim()
    .slice(0, maxReasonLength);
}

export function rateLimited(seconds: number): Refused {
  const message = `GitHub's rate limit is reached; try again in ${seconds} s`;
  return new Refused({ error: "FORGE_RATE_LIMITED", message, retry_after_seconds: seconds });
}

/** When GitHub answered, by its own clock. */
export function timeIn(headers: AnswerHeaders): number {
  return Date.parse(String(headers.date)) || Date.now();
}

/** How long GitHub asks us to wait, by the order that its documentation gives. */
export function waitSecondsOf({ message, response }: RequestFailure): number | undefined {
  if (response?.status !== 403 && response?.status !== 429) return undefined;
  const { headers } = response;
  if (Number(headers["retry-after"]) > 0) return Math.ceil(Number(headers["retry-after"]));
  if (headers["x-ratelimit-remaining"] === "0") {
    const seconds = Math.ceil(Number(headers["x-ratelimit-reset"]) - timeIn(headers) / 1000);
    return Number.isNaN(seconds) ? 60 : Math.max(1, seconds);
  }
  return response.status === 429 || /rate limit/i.test(message) ? 60 : undefined;
}

export function apiFailure(failure: RequestFailure, route: string, token: string): FleetlogError {
  const reason = reasonIn(messageOf(failure), token);
  const status = failure.response?.status;
  if (!status) {
    const code = untrusted.test(reason) ? "FORGE_TLS_UNTRUSTED" : "FORGE_UNAVAILABLE";
    return new FleetlogError(code, `GitHub did not answer ${route}: ${reason}`);
  }
  const code = codes[status] ?? (status >= 500 ? "FORGE_UNAVAILABLE" : "FORGE_CALL_FAILED");
  return new FleetlogError(code, `GitHub answered ${route} with ${status}: ${reason}`);
}

/** Git tells its failures apart only in words, which `LC_ALL=C` keeps English. */
export function gitFailure(command: string, reason: string): FleetlogError {
  const kinds: [RegExp, ErrorCode][] = [
    [/^fatal: (Authentication failed|could not read Username)/m, "FORGE_UNAUTHENTICATED"],
    [/^fatal: repository .* not found/m, "FORGE_NOT_FOUND"],
    [/returned error: 403/, "FORGE_FORBIDDEN"],
    [/returned error: 429/, "FORGE_RATE_LIMITED"],
    [/^fatal: unable to access .*(certificate|SSL peer)/m, "FORGE_TLS_UNTRUSTED"],
    [/^fatal: unable to access|returned error: 5/m, "FORGE_UNAVAILABLE"],
  ];
  const code = kinds.find(([pattern]) => pattern.test(reason))?.[1] ?? "GIT_FAILED";
  return new FleetlogError(code, `git ${command} failed: ${reason}`);
}

export function bundleTooLarge(): FleetlogError {
  return new FleetlogError(
    "BUNDLE_TOO_LARGE",
    `the bundle is over ${maxBundleBytes / 2 ** 20} MiB`,
  );
}
