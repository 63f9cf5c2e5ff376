import bytes from "bytes";
import { z } from "zod";

const sizeRule = "expected a size such as 512MiB or 8GiB";

/** Once parsed, in bytes. */
export const Size = z
  .string(sizeRule)
  .regex(/^\d+(\.\d+)? ?[KMGTkmgt][Ii]?[Bb]$/, sizeRule)
  .transform((text) => bytes.parse(text.replace(/i/i, "")) ?? 0)
  .pipe(z.number().min(1024, "must be at least 1KiB"));
