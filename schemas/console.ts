import { z } from "zod";
import { Grant } from "./keys.ts";

/** Someone who may sign in: by name, by the domain of their name, or by group. */
const Admission = z.object({
  who: z
    .string()
    .regex(/^(group:\S.*|\*|(\*@)?[\w.@+|-]+)$/, "expected NAME, *@DOMAIN, * or group:GROUP"),
  grants: z.array(Grant),
});
export type Admission = z.infer<typeof Admission>;

export const Admissions = z
  .string()
  .transform((text) =>
    text
      .split(/[,\n]/)
      .filter((rule) => rule.trim())
      .map((rule) => {
        const [who = "", ...granted] = rule.split("=").map((part) => part.trim());
        const grants = granted.length > 0 ? granted.join("=").split("+") : [];
        return { who, grants: grants.map((grant) => grant.trim()) };
      }),
  )
  .pipe(z.array(Admission));

export const LinkUse = z.strictObject({ ticket: z.string().max(100) });

/** The tab keeps `verifier` while the person is at the provider, so that no replica has to. */
export interface OidcStart {
  url: string;
  verifier: string;
}

export const OidcFinish = z.strictObject({
  verifier: z.string().regex(/^[\w-]{43}$/, "expected the verifier that the sign-in began with"),
  /** The query that the provider sent the browser back with. */
  query: z.string().max(8192),
});
export type OidcFinish = z.infer<typeof OidcFinish>;

export interface SignInMethods {
  /** The provider's host, if there is one. */
  oidc: string | null;
}
