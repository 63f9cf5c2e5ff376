import { z } from "zod";
import type { StreamName } from "./envelope.ts";

export const secretMasked = "fleetlog.secret.masked.v1";

/** What stands in the place of a secret, with stars after it up to the secret's length. */
export const maskMark = "[MASKED]";
const maxSecretLength = 16 * 1024;

/** Where a secret lies. That says nothing of it but its length, as even a hash would. */
export interface Spot {
  stream: StreamName;
  subject: string;
  sequence: number;
  /** The commit's id, since a stream that is restored reuses its sequences. */
  commit: string;
  /** If the ranges are not in the commit, the payload of it that they are in. */
  payload?: string;
  ranges: [offset: number, bytes: number][];
}

export interface Mask {
  why: string;
  spots: Spot[];
}

export const MaskRequest = z
  .strictObject({
    secret: z
      .string()
      .min(maskMark.length, `must be at least ${maskMark.length} characters`)
      .max(maxSecretLength)
      .refine(
        (secret) => !`${maskMark}${"*".repeat(secret.length)}`.includes(secret),
        "is what a mask leaves behind",
      ),
    why: z.string().trim().min(1).max(1000),
    dry_run: z.boolean().default(false),
  })
  .refine(({ secret, why }) => !why.includes(secret), "why: must not hold the secret");
export type MaskRequest = z.infer<typeof MaskRequest>;

export const MaskResult = z.object({
  occurrences: z.int(),
  /** How many of them are on each subject. */
  subjects: z.record(z.string(), z.int()),
  /** Retention has removed events, which could not be searched. SQL has them until a rebuild. */
  expired: z.boolean(),
});
export type MaskResult = z.infer<typeof MaskResult>;
