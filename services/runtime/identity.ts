import type { Config } from "../../schemas/config.ts";
import type { Origin } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import {
  type CreatedKey,
  type Grant,
  grants,
  type KeyView,
  type TaskScope,
} from "../../schemas/keys.ts";
import { Aggregates, type Log } from "../../streams/index.ts";
import { hashToken, type KeyCommand, keysKind, newToken, tokenPrefix } from "./keys.ts";
import { TokenReviewer } from "./token-review.ts";

const shard = "0";

export interface Caller {
  identity: string;
  grants: readonly Grant[];
  /** Set for a task's token, with which an executor acts for whoever asked. */
  task?: TaskScope;
  /** False once the credential has been revoked, so that a long response can end. */
  isValid(): boolean;
}

export function requireGrant(caller: Caller, grant: Grant): void {
  if (caller.grants.includes(grant)) return;
  throw new FleetlogError("FORBIDDEN", `${caller.identity} does not have the ${grant} grant`);
}

/** Turns credentials into callers, and keeps the API keys. */
export class Identity {
  readonly #keys;
  /** By hash: callers whose tokens are not in the log. */
  readonly #unlogged = new Map<string, Caller>();

  readonly #reviewer: TokenReviewer | undefined;

  constructor(log: Log, { adminKey, kubernetes }: Config) {
    this.#reviewer = kubernetes.source
      ? new TokenReviewer(kubernetes.source, kubernetes)
      : undefined;
    this.#keys = new Aggregates(log, keysKind);
    if (adminKey)
      this.#unlogged.set(hashToken(adminKey), {
        identity: "apikey:admin",
        grants,
        isValid: () => true,
      });
  }

  async authenticate(authorization: string | undefined): Promise<Caller> {
    const token = authorization && /^bearer +(\S+)$/i.exec(authorization)?.[1];
    if (!token) throw new FleetlogError("UNAUTHENTICATED", "send Authorization: Bearer TOKEN");
    const hash = hashToken(token);
    const unlogged = this.#unlogged.get(hash);
    if (unlogged) return unlogged;
    // A token of ours is never sent anywhere.
    if (this.#reviewer && !token.startsWith(tokenPrefix))
      return reviewed(this.#reviewer, token, hash);
    // The key may have been created a moment ago, on another replica.
    if (!this.#key(hash) && token.startsWith(tokenPrefix)) await this.#keys.read(shard);
    const key = this.#key(hash);
    if (!key || key.revoked_at) {
      throw new FleetlogError("UNAUTHENTICATED", `the token is ${key ? "revoked" : "not known"}`);
    }
    const isValid = () => this.#key(hash)?.revoked_at === null;
    return { identity: key.identity, grants: key.grants, isValid };
  }

  /** A token for one of this process's own services. It ends with the process. */
  ownToken(identity: string, granted: readonly Grant[] = []): string {
    const token = newToken();
    this.#unlogged.set(hashToken(token), { identity, grants: granted, isValid: () => true });
    return token;
  }

  async createKey(
    key: { name: string; grants: Grant[] },
    origin: Origin,
    token = newToken(),
  ): Promise<CreatedKey> {
    const [created] = await this.#execute({ create: { ...key, hash: hashToken(token) } }, origin);
    return { ...(created as KeyView), token };
  }

  async revokeKeys(nameOrId: string, origin: Origin): Promise<KeyView[]> {
    const keys = await this.#execute({ revoke: nameOrId }, origin);
    if (keys.length === 0) throw new FleetlogError("NOT_FOUND", `there is no key ${nameOrId}`);
    return keys;
  }

  async listKeys(): Promise<KeyView[]> {
    const committed = await this.#keys.read(shard);
    return Array.from(committed?.state.byHash ?? [], ([, key]) => key);
  }

  assertReady(): void {
    this.#keys.assertReady();
  }

  stop(): Promise<void> {
    return this.#keys.stop();
  }

  #key(hash: string): KeyView | undefined {
    return this.#keys.peek(shard)?.state.byHash.get(hash);
  }

  async #execute(command: KeyCommand, origin: Origin): Promise<KeyView[]> {
    const hashes = await this.#keys.execute(shard, command, origin);
    return hashes.flatMap((hash) => this.#key(hash) ?? []);
  }
}

async function reviewed(reviewer: TokenReviewer, token: string, hash: string): Promise<Caller> {
  const identity = await reviewer.review(token, hash);
  if (identity) return { identity, grants: [], isValid: reviewer.validity(token, hash) };
  const message = "the token is not an API key, nor a Kubernetes token for this server's audience";
  throw new FleetlogError("UNAUTHENTICATED", message);
}
