import type { Admission } from "../../../schemas/console.ts";
import { FleetlogError } from "../../../schemas/errors.ts";
import type { Grant } from "../../../schemas/keys.ts";

export interface Policy {
  nameClaim: string;
  groupsClaim: string;
  admissions: readonly Admission[];
}

export type Claims = Record<string, unknown>;

function nameOf({ nameClaim }: Policy, claims: Claims): string {
  const name = claims[nameClaim];
  if (typeof name !== "string" || !/^[\w.@+|-]{1,200}$/.test(name)) {
    const rule = "of up to 200 letters, digits or . _ @ + | -";
    throw new FleetlogError("FORBIDDEN", `the provider gave no ${nameClaim} claim ${rule}`);
  }
  if (nameClaim !== "email") return name;
  // At many providers anyone can type any address into their profile. Cognito sends text.
  if (claims.email_verified !== true && claims.email_verified !== "true")
    throw new FleetlogError("FORBIDDEN", `the provider does not say that ${name} is verified`);
  return name.toLowerCase();
}

/** Who these claims are, with the grants of every rule that names them. */
export function admit(policy: Policy, claims: Claims): { identity: string; grants: Grant[] } {
  const name = nameOf(policy, claims);
  const groups = [claims[policy.groupsClaim]].flat();
  const matching = policy.admissions.filter(({ who }) => {
    if (who.startsWith("group:")) return groups.includes(who.slice("group:".length));
    if (who.startsWith("*")) return name.toLowerCase().endsWith(who.slice(1).toLowerCase());
    return name === (policy.nameClaim === "email" ? who.toLowerCase() : who);
  });
  if (matching.length === 0)
    throw new FleetlogError("FORBIDDEN", `${name} is not among FLEETLOG_OIDC_USERS`);
  const grants = [...new Set(matching.flatMap((rule) => rule.grants))].sort();
  return { identity: `user:${name}`, grants };
}
