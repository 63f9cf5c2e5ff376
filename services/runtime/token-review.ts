import { LRUCache } from "lru-cache";
import type { Config } from "../../schemas/config.ts";
import { FleetlogError, messageOf } from "../../schemas/errors.ts";
import { Cluster } from "./kubernetes.ts";

/** How long a deleted ServiceAccount or an expired token can go on working. */
const cacheMs = 10_000;
const maxInFlight = 32;

interface Review {
  status?: {
    authenticated?: boolean;
    audiences?: string[];
    user?: { username?: string; extra?: Record<string, string[]> };
  };
}

interface Reviewed {
  identity: string | false;
  pod?: string;
}

type Audiences = Pick<Config["kubernetes"], "audience" | "userAudience">;

/** False unless the token is meant for us: with no audience it is meant for the API server. */
export function identityOf(
  { status }: Review,
  { audience, userAudience }: Audiences,
): string | false {
  const name = status?.authenticated && status.user?.username;
  if (!name) return false;
  const meantFor = (wanted?: string) =>
    wanted !== undefined && !!status.audiences?.includes(wanted);
  const account = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(name);
  if (account) return meantFor(audience) && `sa:${account[1]}/${account[2]}`;
  // Nodes and the control plane are not people, and must not match `user:*`.
  if (name.startsWith("system:")) return false;
  return (meantFor(audience) || meantFor(userAudience)) && `user:${name}`;
}

/** Asks Kubernetes whose token this is. */
export class TokenReviewer {
  readonly #known: LRUCache<string, Reviewed, string>;
  #inFlight = 0;

  constructor(source: string, audiences: Audiences) {
    const cluster = new Cluster(source);
    const wanted = [audiences.audience, audiences.userAudience].filter(Boolean);
    this.#known = new LRUCache({
      max: 10_000,
      ttl: cacheMs,
      fetchMethod: async (_hash, _stale, { context: token }) => {
        // Anyone can send made-up tokens, and they must not become a flood on the API server.
        if (this.#inFlight >= maxInFlight)
          throw new FleetlogError("OVERLOADED", "too many tokens are being checked");
        this.#inFlight += 1;
        const body = {
          apiVersion: "authentication.k8s.io/v1",
          kind: "TokenReview",
          spec: { token, audiences: wanted },
        };
        const path = "/apis/authentication.k8s.io/v1/tokenreviews";
        try {
          const review = await cluster.json<Review>({
            method: "POST",
            path,
            body,
            silenceMs: 3000,
          });
          const pod = review.status?.user?.extra?.["authentication.kubernetes.io/pod-name"]?.[0];
          return { identity: identityOf(review, audiences), pod };
        } catch (error) {
          const reason = messageOf(error).replaceAll(token, "[token]");
          throw new FleetlogError(
            "IDENTITY_UNAVAILABLE",
            `Kubernetes could not check the token (${reason})`,
          );
        } finally {
          this.#inFlight -= 1;
        }
      },
    });
  }

  async review(token: string, hash: string): Promise<Reviewed> {
    return (await this.#known.fetch(hash, { context: token })) ?? { identity: false };
  }

  /** For a long response: true until a review in the background says otherwise. */
  validity(token: string, hash: string): () => boolean {
    let valid = true;
    let checkedMs = performance.now();
    return () => {
      if (performance.now() - checkedMs < cacheMs) return valid;
      checkedMs = performance.now();
      void this.review(token, hash)
        .catch(() => ({ identity: false }))
        .then(({ identity }) => {
          valid = identity !== false;
        });
      return valid;
    };
  }
}
