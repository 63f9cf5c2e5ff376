import type { Origin } from "../../schemas/envelope.ts";
import { type ErrorBody, Refused } from "../../schemas/errors.ts";
import { forwardedHeader, unreachable } from "./peers.ts";

/** A POST if it has a body. A refusal is thrown as `Refused`. */
export type OwnApi = <T>(
  path: string,
  call: { body?: unknown; origin?: Partial<Origin>; signal: AbortSignal },
) => Promise<T>;

/** Where a path is served, and a token that is good there. */
export type Route = (path: string) => Promise<{ url: string; token: string }>;

/** How a service calls another: by the public API, with no more than its roles and grants. */
export function ownApi(route: Route): OwnApi {
  return async <T>(path: string, { body, origin = {}, signal }: Parameters<OwnApi>[1]) => {
    const { url, token } = await route(path);
    const failed = (error: unknown) =>
      Promise.reject(signal.aborted ? error : unreachable(url, error));
    const response = await fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: {
        authorization: `Bearer ${token}`,
        [forwardedHeader]: "1",
        ...(origin.causationid && { "x-causation-id": origin.causationid }),
        ...(origin.correlationid && { "x-correlation-id": origin.correlationid }),
        ...(origin.onbehalfof && { "x-on-behalf-of": encodeURIComponent(origin.onbehalfof) }),
        ...(origin.traceparent && { traceparent: origin.traceparent }),
      },
      body: JSON.stringify(body),
      signal,
    }).catch(failed);
    const answer = await response.json().catch(failed);
    if (!response.ok) throw new Refused(answer as ErrorBody, response.status);
    return answer as T;
  };
}
