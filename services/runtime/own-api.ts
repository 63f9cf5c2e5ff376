import type { Origin } from "../../schemas/envelope.ts";
import { type ErrorBody, Refused } from "../../schemas/errors.ts";

/** A POST if it has a body. A refusal is thrown as `Refused`. */
export type OwnApi = <T>(
  path: string,
  call: { body?: unknown; origin?: Partial<Origin>; signal: AbortSignal },
) => Promise<T>;

/** How a service calls another of its process: by the public API, with no more than its roles. */
export function ownApi(url: () => string, token: string): OwnApi {
  return async <T>(path: string, { body, origin = {}, signal }: Parameters<OwnApi>[1]) => {
    const response = await fetch(url() + path, {
      method: body === undefined ? "GET" : "POST",
      headers: {
        authorization: `Bearer ${token}`,
        ...(origin.causationid && { "x-causation-id": origin.causationid }),
        ...(origin.correlationid && { "x-correlation-id": origin.correlationid }),
        ...(origin.onbehalfof && { "x-on-behalf-of": encodeURIComponent(origin.onbehalfof) }),
        ...(origin.traceparent && { traceparent: origin.traceparent }),
      },
      body: JSON.stringify(body),
      signal,
    });
    const answer = await response.json();
    if (!response.ok) throw new Refused(answer as ErrorBody, response.status);
    return answer as T;
  };
}
