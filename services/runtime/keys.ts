import { hash, randomBytes } from "node:crypto";
import type { Stored } from "../../schemas/envelope.ts";
import {
  type Grant,
  type Issued,
  type KeyFact,
  type KeyView,
  keyCreated,
  keyRevoked,
  tokenIssued,
  tokenWithdrawn,
} from "../../schemas/keys.ts";
import { after } from "../../schemas/time.ts";
import { type AggregateKind, type Decision, subjectOf, type Table } from "../../streams/index.ts";

export const tokenPrefix = "flk_";

export function newToken(): string {
  return tokenPrefix + randomBytes(32).toString("base64url");
}

/** A token is 256 random bits, so a fast hash is as good as a slow one. */
export function hashToken(token: string): string {
  return hash("sha256", token);
}

export interface KeysState {
  byHash: Table<KeyView>;
  issued: Table<Issued>;
}

export type KeyCommand =
  | { create: { hash: string; name: string; grants: Grant[] } }
  /** A key's id, or a name for every key of that name. */
  | { revoke: string }
  | { issue: Omit<Issued, "expires_at"> & { hash: string }; ttlMs: number }
  | { withdraw: string };

/** The result is the hashes of the keys that the command is about. */
function decide(state: KeysState, command: KeyCommand, time: string): Decision<KeyFact, string[]> {
  if ("issue" in command) {
    const data = { ...command.issue, expires_at: after(time, command.ttlMs) };
    return { facts: [{ type: tokenIssued, data }], result: [data.hash] };
  }
  if ("withdraw" in command) {
    const data = { hash: command.withdraw };
    return {
      facts: state.issued.get(data.hash) ? [{ type: tokenWithdrawn, data }] : [],
      result: [],
    };
  }
  if ("create" in command) {
    const known = state.byHash.get(command.create.hash);
    const facts: KeyFact[] = known ? [] : [{ type: keyCreated, data: command.create }];
    return { facts, result: [command.create.hash] };
  }
  const named = [...state.byHash].filter(([, key]) => [key.id, key.name].includes(command.revoke));
  const facts = named
    .filter(([, key]) => !key.revoked_at)
    .map(([hash, { name }]): KeyFact => ({ type: keyRevoked, data: { hash, name } }));
  return { facts, result: named.map(([hash]) => hash) };
}

function evolve(state: KeysState, event: Stored<KeyFact>): void {
  const { hash } = event.data;
  if (event.type === tokenIssued) state.issued.set(hash, event.data);
  else if (event.type === tokenWithdrawn) state.issued.delete(hash);
  else if (event.type === keyCreated) {
    const { name } = event.data;
    state.byHash.set(hash, {
      id: hash.slice(0, 12),
      name,
      identity: `apikey:${name}`,
      grants: event.data.grants,
      created_at: event.time,
      created_by: event.actor,
      revoked_at: null,
    });
  } else if (event.type === keyRevoked) {
    const key = state.byHash.get(hash);
    if (key) state.byHash.set(hash, { ...key, revoked_at: event.time });
  }
}

export const keysKind: AggregateKind<KeysState, KeyCommand, KeyFact, string[]> = {
  name: "keys",
  stream: "DECISIONS",
  prefix: subjectOf("DECISIONS", "keys"),
  stateVersion: 2,
  initial: () => ({ byHash: new Map(), issued: new Map() }),
  decide,
  evolve,
  compact(state, time) {
    for (const [hash, { expires_at }] of state.issued)
      if (expires_at <= time) state.issued.delete(hash);
  },
};
