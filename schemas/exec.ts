import { z } from "zod";

/** No command may run longer: with its wait for a slot, Node's `fetch` would have hung up. */
export const maxCommandSeconds = 230;

const Word = z
  .string()
  .max(16_384)
  .refine((word) => !word.includes("\0"), "must not hold a NUL");
const Id = z.string().regex(/^[\w.:/-]{1,128}$/, "expected up to 128 letters, digits or . _ : / -");

export const ExecCommand = z.strictObject({
  argv: z
    .array(Word)
    .min(1)
    .max(256)
    .refine((argv) => Buffer.byteLength(argv.join(" ")) <= 65_536, "must be at most 64 KiB")
    .describe('One word an item, such as ["kubectl", "get", "pods", "-n", "shop"]. No shell.'),
  cluster: z.string().min(1).max(253).optional().describe("Needed unless there is only one."),
  record: z
    .string()
    .regex(/^[\w.-]{1,100}\/[!-~]{1,256}$/, "expected CLASS/ID")
    .optional()
    .describe("CLASS/ID of the record that this is for, for the audit trail."),
  timeoutSeconds: z
    .number()
    .positive()
    .max(maxCommandSeconds)
    .optional()
    .describe("Stop it after this long, and return its output so far."),
});

/** `stdin` and `cwd` are taken from kube-agents' clients. No allowed command reads either. */
export const ExecRequest = ExecCommand.extend({
  maxOutputBytes: z.int().min(1).optional().describe("Below the broker's own cap."),
  requestId: Id.optional(),
  sessionId: Id.optional(),
  stdin: z.string().nullish(),
  cwd: z.string().nullish(),
  kubeconfig: z.string().nullish(),
});
export type ExecRequest = z.infer<typeof ExecRequest>;

export const ExecResult = z
  .object({
    status: z.literal("completed"),
    exitCode: z.int(),
    stdout: z.string(),
    stderr: z.string(),
    durationMs: z.int(),
    truncated: z.boolean(),
    timedOut: z.boolean(),
    cluster: z.string().optional(),
  })
  .meta({ id: "ExecResult" });
export type ExecResult = z.infer<typeof ExecResult>;

export const ExecClusters = z.object({
  clusters: z.array(z.object({ name: z.string(), project: z.string(), location: z.string() })),
});
export type ExecClusters = z.infer<typeof ExecClusters>;
