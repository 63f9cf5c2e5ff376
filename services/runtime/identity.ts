import { LRUCache } from "lru-cache";
import type { Config } from "../../schemas/config.ts";
import type { Origin } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import {
  type CreatedKey,
  type Grant,
  grants,
  type Issued,
  type IssuedToken,
  type KeyView,
  type TaskScope,
} from "../../schemas/keys.ts";
import { Aggregates, type Log } from "../../streams/index.ts";
import { hashToken, type KeyCommand, keysKind, newToken, tokenPrefix } from "./keys.ts";
import { TokenReviewer } from "./token-review.ts";

const shard = "0";
const serviceTokenMs = 24 * 3_600_000;

export interface Caller {
  identity: string;
  grants: readonly Grant[];
  /** Set for a task's token, with which an executor acts for whoever asked. */
  task?: TaskScope;
  /** One of our own services, which may say on whose behalf it calls. */
  service?: true;
  /** The pod that a Kubernetes token is bound to. */
  pod?: string;
  /** False once the credential has been revoked, so that a long response can end. */
  isValid(): boolean;
}

export function requireGrant(caller: Caller, grant: Grant): void {
  if (caller.grants.includes(grant)) return;
  const holder = caller.task?.asker ?? caller.identity;
  throw new FleetlogError("FORBIDDEN", `${holder} does not have the ${grant} grant`);
}

/** Turns credentials into callers, and keeps the API keys. */
export class Identity {
  readonly #keys;
  /** By hash: callers whose tokens are not in the log. */
  readonly #unlogged = new Map<string, Caller>();
  readonly #recent = new LRUCache<string, Caller>({ max: 1024 });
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

  /** Who has sent this header before, if their credential still holds. */
  recognise(authorization = ""): Caller | undefined {
    const caller = this.#recent.get(authorization);
    return caller?.isValid() ? caller : undefined;
  }

  async authenticate(authorization = ""): Promise<Caller> {
    const token = /^bearer +(\S+)$/i.exec(authorization)?.[1];
    if (!token) throw new FleetlogError("UNAUTHENTICATED", "send Authorization: Bearer TOKEN");
    const hash = hashToken(token);
    const unlogged = this.#unlogged.get(hash);
    // A token of ours is never sent anywhere.
    if (!unlogged && this.#reviewer && !token.startsWith(tokenPrefix))
      return reviewed(this.#reviewer, token, hash);
    const caller = unlogged ?? (await this.#logged(token, hash));
    this.#recent.set(authorization, caller);
    return caller;
  }

  async #logged(token: string, hash: string): Promise<Caller> {
    // The key may have been created a moment ago, on another replica.
    if (!this.#key(hash) && !this.#issued(hash) && token.startsWith(tokenPrefix))
      await this.#keys.read(shard);
    const issued = this.#issued(hash);
    if (issued) {
      const { identity, grants, task, service } = issued;
      return { identity, grants, task, service, isValid: () => this.#issued(hash) !== undefined };
    }
    const key = this.#key(hash);
    if (!key || key.revoked_at) {
      throw new FleetlogError(
        "UNAUTHENTICATED",
        `the token is ${key ? "revoked" : "not known, or has expired"}`,
      );
    }
    const isValid = () => this.#key(hash)?.revoked_at === null;
    return { identity: key.identity, grants: key.grants, isValid };
  }

  /** A token that only this process knows, and that ends with it. */
  ownToken(identity: string, granted: readonly Grant[] = [], task?: TaskScope): string {
    const token = newToken();
    const caller = { identity, grants: granted, task, isValid: () => true };
    this.#unlogged.set(hashToken(token), task ? caller : { ...caller, service: true });
    return token;
  }

  /** Gives a service's token that every process accepts, and a new one before that expires. */
  serviceToken(identity: string, granted: readonly Grant[] = []): () => Promise<string> {
    const issue = () =>
      this.issue(
        { identity, grants: granted, service: true, ttlMs: serviceTokenMs },
        { actor: identity },
      );
    let current: Promise<IssuedToken> | undefined;
    return async () => {
      const asked = current;
      const held = await asked?.catch(() => undefined);
      // A log that was restored has forgotten it.
      const endsAt = held && this.#issued(hashToken(held.token))?.expires_at;
      if (held && endsAt && Date.parse(endsAt) - Date.now() > serviceTokenMs / 2) return held.token;
      if (!current || current === asked) current = issue();
      return (await current).token;
    };
  }

  /** An expiring token that every process accepts. The log holds its hash. */
  async issue(
    {
      ttlMs,
      ...rest
    }: Omit<Issued, "expires_at" | "grants"> & { grants: readonly Grant[]; ttlMs: number },
    origin: Origin,
  ): Promise<IssuedToken> {
    const token = newToken();
    const issue = { ...rest, grants: [...rest.grants], hash: hashToken(token) };
    await this.#keys.execute(shard, { issue, ttlMs }, origin);
    return { token, expires_at: this.#issued(issue.hash)?.expires_at ?? new Date().toISOString() };
  }

  async withdraw(token: string, origin: Origin): Promise<void> {
    await this.#keys.execute(shard, { withdraw: hashToken(token) }, origin);
  }

  /** Withdraws the tokens of tasks that are over. */
  async withdrawEnded(hasEnded: (task: string) => Promise<boolean>, origin: Origin): Promise<void> {
    for (const [hash, { task }] of [...(this.#keys.peek(shard)?.state.issued ?? [])]) {
      if (task && (await hasEnded(task.id)))
        await this.#keys.execute(shard, { withdraw: hash }, origin);
    }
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

  #issued(hash: string): Issued | undefined {
    const issued = this.#keys.peek(shard)?.state.issued.get(hash);
    return issued && Date.parse(issued.expires_at) > Date.now() ? issued : undefined;
  }

  async #execute(command: KeyCommand, origin: Origin): Promise<KeyView[]> {
    const hashes = await this.#keys.execute(shard, command, origin);
    return hashes.flatMap((hash) => this.#key(hash) ?? []);
  }
}

async function reviewed(reviewer: TokenReviewer, token: string, hash: string): Promise<Caller> {
  const { identity, pod } = await reviewer.review(token, hash);
  if (identity) return { identity, pod, grants: [], isValid: reviewer.validity(token, hash) };
  const message = "the token is not an API key, nor a Kubernetes token for this server's audience";
  throw new FleetlogError("UNAUTHENTICATED", message);
}
