import type { Part } from "@a2a-js/sdk";
import {
  type Client,
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";

export function textOfParts(parts: Part[] = []): string {
  return parts.map(({ content }) => (content?.$case === "text" ? content.value : "")).join("");
}

/** Speaks A2A 1.0 or 0.3, whichever the card under `url` offers. */
export function connectA2a(url: URL, headers: Record<string, string>): Promise<Client> {
  const fetchImpl: typeof fetch = (target, init) => {
    const sent = new Headers(init?.headers);
    // The card may point anywhere, and the headers are for the server that the user named.
    const named = new URL(target instanceof Request ? target.url : target).origin === url.origin;
    if (named) for (const [name, value] of Object.entries(headers)) sent.set(name, value);
    return fetch(target, {
      ...init,
      headers: sent,
      signal: init?.signal ?? AbortSignal.timeout(10_000),
    });
  };
  const options = { fetchImpl, legacyCompat: { enabled: true } };
  const factory = new ClientFactory({
    transports: [new JsonRpcTransportFactory(options), new RestTransportFactory(options)],
    cardResolver: new DefaultAgentCardResolver(options),
    // So that there is a task id to cancel by.
    clientConfig: { polling: true },
  });
  return factory.createFromUrl(
    url.href.endsWith("/") ? url.href : `${url.href}/`,
    ".well-known/agent-card.json",
  );
}
