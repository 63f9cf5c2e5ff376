import { createHmac } from "node:crypto";

/** An id of a person, in a form that may leave the install. */
export function pseudonym(salt: string, id: string): string {
  return `hmac:${createHmac("sha256", salt).update(id).digest("hex").slice(0, 32)}`;
}

/** Keys, ServiceAccounts and our services keep their names. Anything else may be a person. */
export function principalOf(salt: string, identity: string): string {
  return /^(apikey|sa|fleetlog|hmac):/.test(identity) ? identity : pseudonym(salt, identity);
}
